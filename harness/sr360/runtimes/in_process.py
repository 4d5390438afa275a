"""Runs a module that exists only in this process's memory. It works on a copy, so the caller's stays as it was."""

import copy
import ctypes
import os
import platform
import queue
import random
import threading
import traceback
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from sr360.dispatch import explain, infer
from sr360.errors import MethodError
from sr360.plugins.method import Method
from sr360.runtimes.local import LocalRuntime
from sr360.tasks import Event, Job, Upscale, receiver

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_MMAP_MAX = -1, -3, -4  # from glibc's malloc.h


def _copy(module: nn.Module) -> nn.Module:
    """A tensor that was computed from weights, as weight norm leaves one, cannot be copied with its history."""
    held = (value for part in module.modules() for value in vars(part).values())
    computed = {id(value): value.detach().clone() for value in held if isinstance(value, Tensor) and not value.is_leaf}
    return copy.deepcopy(module, computed)


@contextmanager
def _keeping_random_state() -> Iterator[None]:
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng(range(torch.cuda.device_count())):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002


@contextmanager
def _reusing_memory() -> Iterator[None]:
    """Has glibc keep large blocks, as in a worker. Or a module would seem up to twice as slow as its folder."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_MAX, 0)
    libc.mallopt(M_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        # The default count, and the two thresholds at which glibc arrives by itself once large blocks have been freed.
        for option, value in ((M_MMAP_MAX, 65536), (M_MMAP_THRESHOLD, 2**25), (M_TRIM_THRESHOLD, 2**26)):
            libc.mallopt(option, value)
        libc.malloc_trim(0)


class InProcessRuntime(LocalRuntime):
    def __init__(self, module: nn.Module, device: str) -> None:
        super().__init__(device, {})
        self.module, self.identity = module, uuid.uuid4().hex

    def software(self, method: Method) -> dict[str, str]:
        """Nothing says what a module in memory does, so no two are alike."""
        return {"torch": torch.__version__, "module": self.identity}

    def _infer(self, job: Job, task: Upscale, send: Callable[[Event], None]) -> None:
        receiver.set(send)
        with torch.autocast(job.device, enabled=False):
            infer(job, task, _copy(self.module))

    def _costs(self, job: Job, task: Upscale) -> list[Event]:
        """In the caller's thread, since glibc reuses large blocks only in the main one."""
        os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # or torch's profiler prints as it starts and stops
        events: list[Event] = []
        with _reusing_memory():
            copy_context().run(self._infer, job, replace(task, images=()), events.append)
        return events

    def _outputs(self, job: Job, task: Upscale) -> Iterator[Event]:
        """In another thread, so that each is scored while the next is made."""
        events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        abandoned = threading.Event()

        def send(event: Event) -> None:
            if abandoned.is_set():
                raise InterruptedError
            events.put(event)

        with ThreadPoolExecutor(1) as pool:
            work = pool.submit(self._infer, job, replace(task, timed=()), send)
            work.add_done_callback(lambda _: events.put(None))
            try:
                yield from iter(events.get, None)
            finally:
                abandoned.set()
        work.result()

    def run(self, method: Method, job: Job, log: Path) -> Iterator[Event]:
        task = job.task
        assert isinstance(task, Upscale)
        try:
            with _keeping_random_state():
                yield from self._costs(job, task) if task.timed else ()
                yield from self._outputs(job, task)
        except Exception as error:
            log.parent.mkdir(parents=True, exist_ok=True)
            log.write_text("".join(traceback.format_exception(error)), encoding="utf-8")
            raise MethodError(explain(error)) from error
