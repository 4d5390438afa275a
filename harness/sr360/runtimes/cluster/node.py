"""What runs on a node of the cluster, as Ray's tasks. Each job goes to a local or Docker runtime there."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sr360.errors import InputError, MethodError
from sr360.plugins.code import files_digest, worker_files
from sr360.plugins.folders import PACKAGE
from sr360.plugins.method import Method
from sr360.runtimes.base import Runtime
from sr360.runtimes.local import LocalRuntime
from sr360.store import Store
from sr360.tasks import Event, Job


@dataclass(frozen=True)
class Setting:
    device: str
    containers: bool
    limits: dict[str, Any]
    store: Store

    def runtime(self) -> Runtime:
        if not self.containers:
            return LocalRuntime(self.device, self.limits)
        from sr360.runtimes.docker.engine import connect
        from sr360.runtimes.docker.runtime import DockerRuntime

        return DockerRuntime(connect(), self.device, self.limits, self.store)


def installation() -> dict[str, str]:
    return {"sr360": files_digest(worker_files(), PACKAGE), "torch": version("torch")}


def describe(setting: Setting, shared: Path) -> dict[str, Any]:
    """`shared` is a folder that the driver has just made in the store."""
    try:
        return {"hardware": setting.runtime().hardware(), "installation": installation(), "sees": shared.exists()}
    except InputError as error:
        return {"problem": str(error)}


def software(setting: Setting, method: Method) -> Iterator[dict[str, str] | Exception]:
    try:
        # Each node builds its own image, so only the tag, a hash of its ingredients, is common to all.
        yield {key: value for key, value in setting.runtime().software(method).items() if key != "image_id"}
    except (MethodError, InputError) as error:
        yield error


def run(setting: Setting, method: Method, job: Job, log: Path) -> Iterator[Event | Exception]:
    """The job's events, and its failure as a value: an error that Ray raises then means that the node is at fault."""
    try:
        yield from setting.runtime().run(method, job, log)
    except Exception as error:
        yield error
