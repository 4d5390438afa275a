"""Runs a module that exists only in this process's memory. It works on a copy, so the caller's stays as it was."""

import copy
import queue
import random
import threading
import traceback
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from sr360.dispatch import explain, infer
from sr360.errors import MethodError
from sr360.plugins.method import Method
from sr360.runtimes.local import LocalRuntime
from sr360.tasks import Event, Job, Upscale, receiver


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


class InProcessRuntime(LocalRuntime):
    def __init__(self, module: nn.Module, device: str) -> None:
        super().__init__(device, {})
        self.module, self.identity = module, uuid.uuid4().hex

    def software(self, method: Method) -> dict[str, str]:
        """Nothing says what a module in memory does, so no two are alike."""
        return {"torch": torch.__version__, "module": self.identity}

    def run(self, method: Method, job: Job, log: Path) -> Iterator[Event]:
        task = job.task
        assert isinstance(task, Upscale)
        events: queue.SimpleQueue[Event | Exception | None] = queue.SimpleQueue()
        abandoned = threading.Event()

        def send(event: Event) -> None:
            if abandoned.is_set():
                raise InterruptedError
            events.put(event)

        def work() -> None:
            receiver.set(send)
            try:
                infer(job, task, _copy(self.module))
            except Exception as error:
                events.put(error)
            finally:
                events.put(None)

        worker = threading.Thread(target=work, daemon=True)
        with _keeping_random_state():
            worker.start()
            try:
                while (event := events.get()) is not None:
                    if isinstance(event, Exception):
                        log.parent.mkdir(parents=True, exist_ok=True)
                        log.write_text("".join(traceback.format_exception(event)), encoding="utf-8")
                        raise MethodError(explain(event)) from event
                    yield event
            finally:
                abandoned.set()
                worker.join()
