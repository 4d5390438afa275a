"""What is asked of a runtime, and how all runtimes read a worker's output and stop one that has gone silent."""

import signal
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from sr360.errors import MethodError, UntrainedError
from sr360.plugins.method import Method
from sr360.tasks import Event, Failed, Finished, Job, parse_event

# glibc then reuses large blocks, in huge pages, instead of mapping new ones for each tensor: often twice as fast.
# Its caches of small blocks are off, since they would keep the large ones from merging, and double the memory.
MALLOC = {"mmap_max": 0, "trim_threshold": 2**36, "hugetlb": 1, "tcache_count": 0, "mxfast": 0}
WORKER_ENVIRONMENT = {
    "GLIBC_TUNABLES": ":".join(f"glibc.malloc.{name}={value}" for name, value in MALLOC.items()),
    "GOMP_SPINCOUNT": "2000",  # an idle thread soon leaves its core to the scoring
    "PYTHONUTF8": "1",
}


class Runtime(Protocol):
    name: str
    device: str
    slots: int  # how many jobs it can run at once

    def hardware(self) -> dict[str, str]:
        """What timings depend on."""

    def software(self, method: Method) -> dict[str, str]:
        """Identifies what the method runs on. It goes into the keys of results and into run.json."""

    def run(self, method: Method, job: Job, log: Path) -> Iterator[Event]:
        """The worker's events. Raises MethodError unless the job is finished. Closing it stops the job."""


def relay(lines: Iterable[bytes], log: Path, renew: Callable[[], None]) -> Generator[Event, None, bool]:
    """Logs a worker's output and yields its events. Returns whether it finished, and raises the error it reports."""
    finished, failure = False, None
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("wb", buffering=0) as file:
        for line in filter(bytes.strip, lines):
            if not (event := parse_event(line)):
                file.write(line)
                continue
            renew()
            finished |= isinstance(event, Finished)
            if isinstance(event, Failed):
                failure = (UntrainedError if event.untrained else MethodError)(event.message)
            yield event
    if failure:
        raise failure
    return finished


def copy_to_log(lines: Iterable[bytes], log: Path) -> str:
    """Returns the last line that is not blank."""
    last = b""
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("wb", buffering=0) as file:
        for last in filter(bytes.strip, lines):
            file.write(last)
    return last.decode(errors="replace").strip()[-300:]


def ending(status: int) -> str:
    """Why a worker did not finish. A negative status is a signal."""
    if -status not in signal.valid_signals():
        return f"The worker ended early, with status {status}."
    hint = " The system may have run out of memory." if status == -9 else ""
    return f"The worker was stopped by signal {-status} ({signal.strsignal(-status)}).{hint}"


TICK_SECONDS = 0.25


@contextmanager
def deadline(seconds: float, stop: Callable[[], None]) -> Iterator[Callable[[], None]]:
    """Calls `stop` and fails once `seconds` pass without a call to the function that it yields."""
    over, expired = threading.Event(), threading.Event()
    waited = 0.0

    def renew() -> None:
        nonlocal waited
        waited = 0.0

    def watch() -> None:
        nonlocal waited
        # Ticks are counted, not the clock read, so that time spent suspended does not count.
        while not over.wait(TICK_SECONDS):
            waited += TICK_SECONDS
            if waited >= seconds:
                expired.set()
                stop()
                return

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield renew
    except MethodError:
        if not expired.is_set():
            raise
        raise MethodError(f"It timed out: no result for {seconds:g} s (--timeout).") from None
    finally:
        over.set()
