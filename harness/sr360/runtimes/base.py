"""What the pipeline asks of a runtime, and how all runtimes read a worker's output."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Protocol

from sr360.errors import MethodError, UntrainedError
from sr360.plugins.method import Method
from sr360.worker.job import EVENT_PREFIX, Event, Job

Listener = Callable[[Event], None]

# glibc then reuses large blocks instead of mapping fresh pages for every tensor, which is often twice as fast.
WORKER_ENVIRONMENT = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**36), "PYTHONUTF8": "1"}


class Runtime(Protocol):
    name: str
    device: str

    def hardware(self) -> dict[str, str]:
        """What timings depend on."""

    def software(self, method: Method) -> dict[str, str]:
        """Identifies what the method runs on. It goes into the keys of results and into run.json."""

    def run(self, method: Method, job: Job, log: Path, listen: Listener) -> None:
        """Passes the worker's events to `listen`. Raises MethodError unless the job is finished."""


def relay(lines: Iterable[bytes], log: Path, listen: Listener) -> bool:
    """Logs a worker's output and passes on its events. Says whether it finished, and raises the error it reports."""
    finished, failure = False, None
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("wb", buffering=0) as file:
        for line in lines:
            if not line.startswith(EVENT_PREFIX.encode()):
                file.write(line if line.strip() else b"")
                continue
            event = json.loads(line[len(EVENT_PREFIX) :])
            finished |= event["kind"] == "finished"
            if event["kind"] == "error":
                failure = (UntrainedError if event["untrained"] else MethodError)(event["message"])
            listen(event)
    if failure:
        raise failure
    return finished
