"""What a command was asked to do, with every name resolved."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sr360.data.dataset import Dataset, open_dataset
from sr360.errors import MethodError
from sr360.files import digest
from sr360.metrics.protocols import Protocol
from sr360.parallel import in_daemons
from sr360.plugins.code import code_digest
from sr360.plugins.method import Variant
from sr360.runtimes.base import Listener, Runtime
from sr360.store import Store
from sr360.worker.job import Job, team_place

T = TypeVar("T")


@dataclass(frozen=True)
class Experiment:
    variants: list[Variant]
    dataset: str
    protocol: Protocol
    runtime: Runtime
    store: Store
    command: list[str]
    weights: dict[str, str] = field(default_factory=dict)  # by method
    sources: dict[str, str] = field(default_factory=dict)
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

    def network_key(self, variant: Variant, *modules: str) -> str:
        """Changes with anything that shapes what the named worker `modules` get from a network, weights aside."""
        code = code_digest("sr360.worker.loading", *modules, plugin=variant.method.folder)
        declared = variant.method.model_dump(include={"command", "trainable", "cost_depends_on_content"})
        venue = self.runtime.device, self.precision, self.runtime.software(variant.method)
        return digest(code, declared, variant.settings, variant.scale, venue)

    def side_by_side(self, work: Callable[[T], object], items: Sequence[T]) -> None:
        """As many at once as the runtime has room for."""
        if self.runtime.slots > 1:
            in_daemons(work, items, self.runtime.slots)
            return
        for item in items:
            work(item)

    def run_job(self, variant: Variant, listen: Listener, **work: Any) -> None:
        job = Job(
            variant.method.folder,
            variant.settings,
            variant.scale,
            self.runtime.device,
            precision=self.precision,
            **work,
        )
        log = self.store.path(
            "logs", f"{variant.method.name}-x{variant.scale}-{digest(job.to_json(), team_place())[:8]}.log"
        )
        try:
            self.runtime.run(variant.method, job, log, listen)
        except MethodError as error:
            error.log = error.log or (log if log.exists() else None)
            raise
        log.unlink(missing_ok=True)
