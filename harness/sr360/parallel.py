"""Threads, for work that releases the GIL: Pillow's codecs, hashing and the metric kernels."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

# Each thread may hold whole panoramas, so a large machine does not get one for every core.
MOST_THREADS = 16


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Results in order. Items that have not started are dropped after an error or Ctrl-C."""
    pool = ThreadPoolExecutor(min(core_count(), MOST_THREADS))
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)
