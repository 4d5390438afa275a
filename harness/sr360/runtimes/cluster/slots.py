"""The places where a job can run: each GPU, or else each whole node."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sr360.errors import MethodError


@dataclass(eq=False)
class Slot:
    node: str
    address: str
    cpus: int
    gpus: int
    times: bool = False  # whether it has the hardware to which the run's timings belong


class Slots:
    def __init__(self, slots: list[Slot]) -> None:
        self.alive, self.busy, self.changed = slots, set[Slot](), threading.Condition()

    @contextmanager
    def taken(self, timed: bool) -> Iterator[Slot]:
        with self.changed:
            while not (free := [slot for slot in self._fitting(timed) if slot not in self.busy]):
                self.changed.wait()
            self.busy.add(slot := free[0])
        try:
            yield slot
        finally:
            with self.changed:
                self.busy.remove(slot)
                self.changed.notify_all()

    def _fitting(self, timed: bool) -> list[Slot]:
        if fitting := [slot for slot in self.alive if slot.times or not timed]:
            return fitting
        kind = "with the hardware of this run's timings" if self.alive else "of the cluster"
        raise MethodError(f"Every node {kind} is lost. The same command resumes.")

    def lose(self, node: str) -> None:
        with self.changed:
            self.alive = [slot for slot in self.alive if slot.node != node]
            self.changed.notify_all()
