"""Stops a job that has gone silent."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sr360.errors import MethodError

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
