"""What a command was asked to do, with every name resolved."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from sr360.data.dataset import Dataset, open_dataset
from sr360.errors import MethodError
from sr360.files import digest, read_json, write_json
from sr360.metrics.protocols import Protocol
from sr360.parallel import in_daemons
from sr360.plugins.code import method_digest
from sr360.plugins.method import Variant
from sr360.runtimes.base import Listener, Runtime
from sr360.store import Store
from sr360.study.ledger import Ledger, Recorder
from sr360.study.weights.file import Weights
from sr360.tasks import Event, Job, rank_and_size

T = TypeVar("T")


@dataclass(frozen=True)
class Experiment:
    variants: list[Variant]
    dataset: str
    protocol: Protocol
    runtime: Runtime
    store: Store
    scratch: Path  # lasts as long as the command
    command: list[str]
    weights: dict[str, str] = field(default_factory=dict)  # by method
    sources: dict[str, str] = field(default_factory=dict)
    seed: int | None = None
    limit: int | None = None
    retime: bool = False
    precision: str = "float32"

    @property
    def command_line(self) -> str:
        return shlex.join(self.command)

    @property
    def venue(self) -> str:
        return f"{self.runtime.name} runtime, {self.runtime.device}"

    def open_dataset(self) -> Dataset:
        return open_dataset(self.dataset, self.store, self.sources)

    def _job(self, variant: Variant, weights: Weights | None, **work: Any) -> Job:
        given: dict[str, Any] = {"weights": None, "precision": self.precision, "multiple": variant.method.multiple}
        if weights:
            assert weights.copy, "jobs read pinned weights"
            given |= {"weights": weights.copy, "entry": weights.entry, "evidence": weights.evidence}
            given["seed"] = weights.record.get("seed", 0)  # for what a network draws but does not save
        return Job(variant.method.folder, variant.settings, variant.scale, self.runtime.device, **given | work)

    def ledger(self, variant: Variant, weights: Weights | None, **work: Any) -> Ledger:
        """Of the jobs with this `work`, whatever their images.

        A method's data files count whether or not the worker was seen to read them, since native code reads unseen.
        """
        method = variant.method
        job = self._job(variant, weights, inputs=Path(), outputs=Path(), **work)
        described = replace(job, weights=Path(weights.sha256) if weights else None).to_json()
        key = digest(described, method.command, method_digest(method, code=False), self.runtime.software(method))
        return Ledger(self.store, key)

    def ask(self, variant: Variant, weights: Weights | None = None, **work: Any) -> Event:
        """The answer of a job that needs no images. One that was timed belongs to its hardware."""
        ledger = self.ledger(variant, weights, **work)
        name, recorder = f"{digest(self.runtime.hardware() if 'trial' in work else None)}.json", Recorder(ledger)
        answers: list[Event] = [read_json(path)] if (path := ledger.find("answers", name)) else []

        def listen(event: Event) -> None:
            recorder.listen(event)
            if event["kind"] == "answer":
                write_json(recorder.place("answers", name), event)
                answers.append(event)

        if not answers:
            with self.store.scratch() as inputs, self.store.scratch() as outputs:
                self.run_job(variant, listen, weights, inputs=inputs, outputs=outputs, **work)
        return answers[-1]

    def side_by_side(self, work: Callable[[T], object], items: Sequence[T]) -> None:
        """As many at once as the runtime has room for."""
        if self.runtime.slots > 1:
            in_daemons(work, items, self.runtime.slots)
            return
        for item in items:
            work(item)

    def run_job(self, variant: Variant, listen: Listener, weights: Weights | None = None, **work: Any) -> None:
        job = self._job(variant, weights, **work)
        log = self.store.path(
            "logs", f"{variant.method.name}-x{variant.scale}-{digest(job.to_json(), rank_and_size())[:8]}.log"
        )
        try:
            self.runtime.run(variant.method, job, log, listen)
        except MethodError as error:
            error.log = error.log or (log if log.exists() else None)
            raise
        log.unlink(missing_ok=True)
