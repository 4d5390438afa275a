"""Starts one container with nothing but its mounts: no network, no capabilities, a read-only root and limits."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import docker
from docker.models.containers import Container
from docker.types import DeviceRequest, LogConfig, Mount

from sr360.errors import MethodError
from sr360.plugins.method import Limits
from sr360.runtimes.base import WORKER_ENVIRONMENT
from sr360.runtimes.docker.engine import ENGINE_ERRORS, explain
from sr360.runtimes.docker.reaper import reaped

OUTPUTS = "/job/outputs"
GIB = 2**30
DEFAULT_MEMORY_SHARE = 0.9
MOST_PROCESSES = 4096
PASSED_VARIABLES = ("OMP_NUM_THREADS", "CUDA_VISIBLE_DEVICES")


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *whole, rest = (rest + chunk).split(b"\n")
        yield from (line + b"\n" for line in whole)
    yield rest


@dataclass(frozen=True)
class Running:
    container: Container
    lines: Iterator[bytes]
    memory_limit: int

    def kill(self) -> None:
        with suppress(*ENGINE_ERRORS):  # it may just have ended
            self.container.kill()

    def wait(self) -> tuple[int, float]:
        """Its exit status, and the seconds that it ran."""
        status = self.container.wait()["StatusCode"]
        self.container.reload()
        state = self.container.attrs["State"]
        if status and state["OOMKilled"]:
            raise MethodError(f"It ran out of memory: its limit is {self.memory_limit / GIB:.3g} GiB (--memory-gb).")
        started, finished = (datetime.fromisoformat(state[key]) for key in ("StartedAt", "FinishedAt"))
        return status, (finished - started).total_seconds()


class Sandbox:
    def __init__(self, client: docker.DockerClient, device: str) -> None:
        self.client, self.device, self.engine = client, device, client.info()

    def _user(self) -> str:
        # A rootless engine maps the container's root to the caller.
        rootless = any("rootless" in option for option in self.engine.get("SecurityOptions") or [])
        return f"{os.getuid()}:{os.getgid()}" if hasattr(os, "getuid") and not rootless else "0:0"

    def options(self, limits: Limits, read_only: dict[str, Path], outputs: Path | None) -> dict[str, Any]:
        memory = int(limits.memory_gb * GIB if limits.memory_gb else self.engine["MemTotal"] * DEFAULT_MEMORY_SHARE)
        mounts = [Mount(target, str(source), "bind", read_only=True) for target, source in read_only.items()]
        passed = {name: os.environ[name] for name in PASSED_VARIABLES if name in os.environ}
        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
        return {
            "network_mode": "none",
            "read_only": True,
            "user": self._user(),
            "cap_drop": ["ALL"],
            "security_opt": ["no-new-privileges"],
            "mem_limit": memory,
            "memswap_limit": memory,
            "shm_size": int(limits.shared_memory_gb * GIB),
            "pids_limit": MOST_PROCESSES,
            "cpuset_cpus": ",".join(map(str, cores)) if 0 < len(cores) < self.engine["NCPU"] else None,
            "mounts": mounts + ([Mount(OUTPUTS, str(outputs), "bind")] if outputs else []),
            "tmpfs": {"/tmp": "exec,mode=1777"},
            # The caller's uid has no account in the image, and torch asks for a name.
            "environment": WORKER_ENVIRONMENT | passed | {"HOME": "/tmp", "USER": "sr360"},
            "use_config_proxy": False,
            "log_config": LogConfig(type="none"),
            "device_requests": [DeviceRequest(count=-1, capabilities=[["gpu"]])] if self.device == "cuda" else [],
        }

    @contextmanager
    def run(
        self,
        image: str,
        command: list[str],
        limits: Limits,
        read_only: dict[str, Path],
        outputs: Path | None,
        log: Path,
    ) -> Iterator[Running]:
        """`read_only` maps paths in the container to the host's."""
        options = self.options(limits, read_only, outputs)
        try:
            with reaped() as labels:
                container = self.client.containers.create(image, entrypoint=command, labels=labels, **options)
                try:
                    chunks = container.attach(stream=True)
                    container.start()
                    yield Running(container, _lines(chunks), options["mem_limit"])
                finally:
                    container.remove(force=True, v=True)
        except ENGINE_ERRORS as error:
            log.parent.mkdir(parents=True, exist_ok=True)
            with log.open("a", encoding="utf-8") as file:
                file.write(f"{error}\n")
            message = f"Docker could not run it: {explain(error)}"
            if self.device == "cuda" and any(word in message.lower() for word in ("gpu", "nvidia")):
                message = (
                    "Docker cannot give it a GPU. Install the NVIDIA Container Toolkit and restart Docker, or pass "
                    "--runtime local or --device cpu."
                )
            raise MethodError(message, log) from error
