"""Spreads jobs over one machine's GPUs, or over the cluster at RAY_ADDRESS, and redoes the work of a lost node."""

import logging
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from sr360.console import say
from sr360.errors import InputError, MethodError, refuse_all
from sr360.plugins.method import Method
from sr360.runtimes.cluster import node
from sr360.runtimes.cluster.slots import Slot, Slots
from sr360.store import Store
from sr360.tasks import Event, Job, Output, TimeSteps, Upscale, UpscaleTiled

# How often one node may fail one job before it counts as lost. Ray's own worker can die on a node that lives.
MOST_FAILURES = 2


def _start(function: Callable[..., Any], slot: Slot, *arguments: object) -> Any:
    pinned = NodeAffinitySchedulingStrategy(slot.node, soft=False)
    # A worker that is used again would keep the GPU and the threads of its first task.
    task = ray.remote(max_retries=0, max_calls=int(slot.gpus > 0))(function)
    return task.options(num_cpus=slot.cpus, num_gpus=slot.gpus, scheduling_strategy=pinned).remote(*arguments)


def _slots(device: str) -> list[Slot]:
    slots = []
    for member in ray.nodes():
        cpus, gpus = (int(member["Resources"].get(kind, 0)) for kind in ("CPU", "GPU"))
        count = gpus if device == "cuda" else min(cpus, 1)
        place = member["NodeID"], member["NodeManagerAddress"]
        slots += [Slot(*place, cpus // count, int(device == "cuda")) for _ in range(count) if member["Alive"]]
    return slots


def _problem(answer: dict[str, Any], store: Store) -> str | None:
    if "problem" in answer:
        return str(answer["problem"])
    if not answer["sees"]:
        return f"It does not see the store, {store.root}. Set SR360_HOME to a folder that all nodes share."
    unlike = [name for name, ours in node.installation().items() if answer["installation"][name] != ours]
    return f"It has another {' and '.join(unlike)} than this machine." if unlike else None


class RayRuntime:
    def __init__(self, device: str, containers: bool, limits: dict[str, Any], store: Store) -> None:
        if not ray.is_initialized():
            # Without an address, Ray would join whichever cluster was last started on this machine.
            address = os.environ.get("RAY_ADDRESS") or "local"
            alone: dict[str, Any] = {"include_dashboard": False} if address == "local" else {}
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **alone)
        self.name = "ray+docker" if containers else "ray"
        self.device = device if device != "auto" else "cuda" if ray.cluster_resources().get("GPU") else "cpu"
        self.setting = node.Setting(self.device, containers, limits, store)
        if not (slots := _slots(self.device)):
            raise InputError(f"No node of the cluster offers a {'GPU' if self.device == 'cuda' else 'CPU'}.")
        self._hardware = self._survey(slots, store)
        self._slots, self.slots = Slots(slots), len(slots)
        self._software: dict[Path, dict[str, str]] = {}

    def _survey(self, slots: list[Slot], store: Store) -> dict[str, str]:
        """Checks every node, and gives the timings to the commonest hardware."""
        with store.scratch() as shared:
            try:
                answers = ray.get([_start(node.describe, slot, self.setting, shared) for slot in slots])
            except RayError as error:
                raise InputError(f"A node cannot run sr360. Is it installed there?\n{error}") from error
        problems = {slot.address: _problem(answer, store) for slot, answer in zip(slots, answers, strict=True)}
        refuse_all("These nodes cannot take part:", (f"{where}: {text}" for where, text in problems.items() if text))
        kinds: list[dict[str, str]] = [answer["hardware"] for answer in answers]
        timing = max(sorted(kinds, key=str), key=kinds.count)
        for slot, kind in zip(slots, kinds, strict=True):
            slot.times = kind == timing
        return timing

    def hardware(self) -> dict[str, str]:
        return self._hardware

    def _values(
        self, function: Callable[..., Any], request: Callable[[], tuple[Any, ...]], timed: bool
    ) -> Iterator[Any]:
        """What a task yields. If its node is lost, it starts again elsewhere on what `request` then asks for."""
        failures: list[str] = []
        while True:
            with self._slots.taken(timed) as slot:
                stream = _start(function, slot, self.setting, *request())
                try:
                    for value in map(ray.get, stream):
                        if isinstance(value, Exception):
                            raise value
                        yield value
                    return
                except RayError as error:
                    failures.append(slot.node)
                    if isinstance(error, ray.exceptions.RayTaskError):
                        raise MethodError(f"Its job failed on {slot.address}: {error.cause}") from error
                    if failures.count(slot.node) >= MOST_FAILURES or isinstance(error, ray.exceptions.NodeDiedError):
                        say(f"The node {slot.address} is lost. Its work is done again elsewhere.", "yellow")
                        self._slots.lose(slot.node)

    def software(self, method: Method) -> dict[str, str]:
        if method.folder not in self._software:
            *_, self._software[method.folder] = self._values(node.software, lambda: (method,), timed=False)
        return self._software[method.folder]

    def run(self, method: Method, job: Job, log: Path) -> Iterator[Event]:
        task, done = job.task, set[str]()

        def remaining() -> tuple[Method, Job, Path]:
            if not isinstance(task, Upscale | UpscaleTiled):
                return method, job, log
            return (
                method,
                replace(job, task=replace(task, images=[name for name in task.images if name not in done])),
                log,
            )

        timed = isinstance(task, TimeSteps) or (isinstance(task, Upscale) and bool(task.timed))
        for event in self._values(node.run, remaining, timed):
            if isinstance(event, Output):
                done.add(event.name)
            yield event
