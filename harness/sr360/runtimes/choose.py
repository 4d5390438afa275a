"""Which runtime a command gets."""

import os
from importlib.util import find_spec
from typing import Any

from sr360.errors import InputError
from sr360.plugins.method import Method
from sr360.runtimes.base import Runtime
from sr360.runtimes.local import LocalRuntime
from sr360.store import Store
from sr360.tasks import rank_and_size

# Files reach a container as bind mounts, so its engine must be on this machine.
LOCAL_ENGINES = ("http+docker://localhost", "http+docker://localnpipe")


def _ray_runtime(device: str, containers: bool, limits: dict[str, Any], store: Store) -> Runtime:
    if not find_spec("ray"):
        raise InputError('--runtime ray needs Ray. In the clone, run: pip install ".[ray]"')
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    from sr360.runtimes.cluster.runtime import RayRuntime

    return RayRuntime(device, containers, limits, store)


def choose_runtime(
    wanted: str, device: str, limits: dict[str, Any], methods: list[Method], demonstration: bool, store: Store
) -> Runtime:
    """`auto` is Docker where an engine answers. A demo stays local, unless a method needs an image of its own."""
    if rank_and_size()[1] > 1:
        if wanted not in ("auto", "local"):
            raise InputError("Under torchrun the processes must reach each other directly. Use --runtime local.")
        wanted = "local"
    if wanted.startswith("ray"):
        return _ray_runtime(device, wanted == "ray+docker", limits, store)
    own_images = any(method.command or method.requirements for method in methods)
    if wanted == "docker" or (wanted == "auto" and (not demonstration or own_images)):
        from sr360.runtimes.docker.engine import connect
        from sr360.runtimes.docker.runtime import DockerRuntime

        try:
            client = connect()
        except InputError:
            if wanted == "docker":
                raise
        else:
            if wanted == "docker" or client.api.base_url in LOCAL_ENGINES:
                return DockerRuntime(client, device, limits, store)
    return LocalRuntime(device, limits)
