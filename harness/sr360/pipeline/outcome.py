"""How one network fared, and the rows that say so."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sr360.console import say
from sr360.errors import MethodError, UntrainedError
from sr360.plugins.code import method_digest
from sr360.plugins.method import Variant
from sr360.results.pictures import picture_place
from sr360.study.context import Experiment
from sr360.study.evaluation import Evaluation
from sr360.study.weights.file import Weights


@dataclass
class Outcome:
    """Outcomes with one name and scale are the seeds of one row."""

    variant: Variant
    weights: Weights | None
    row: str = ""  # its name, where one method has several rows
    seed: int | None = None
    status: str = "ok"
    reason: str = ""
    log: Path | None = None
    evaluation: Evaluation | None = None
    software: dict[str, str] = field(default_factory=dict)
    assessments: dict[str, Path] = field(default_factory=dict)  # by image, in the store

    @property
    def name(self) -> str:
        return self.row or self.variant.method.name

    @property
    def outputs(self) -> dict[str, Path]:
        return self.evaluation.outputs if self.evaluation else {}

    def fail(self, error: MethodError) -> None:
        self.status, self.reason, self.log = "failed", str(error), error.log

    def attempt(self, experiment: Experiment, work: Callable[[], Evaluation], advise: Callable[[], str] = str) -> None:
        """Does the work, or notes why not. Either way the user is told. `advise` says how to get missing weights."""
        title = self.variant.title + (f", seed {self.seed}" if self.seed else "")
        if self.variant.unavailable:
            self.status, self.reason = "skipped", self.variant.unavailable
        elif self.status == "ok":
            try:
                self.software = experiment.runtime.software(self.variant.method)
                self.evaluation = work()
            except UntrainedError:
                self.status, self.reason, self.weights = "skipped", advise(), None
            except MethodError as error:
                self.fail(error)
        if self.evaluation:
            degradation = experiment.protocol.degradation
            origin = f" Weights: {self.weights.describe(self.variant, degradation)}." if self.weights else ""
            say(f"{title}: {'done' if self.evaluation.computed else 'already in the store'}.{origin}")
        else:
            log = f" Log: {self.log}" if self.log else ""
            say(f"{title}: {self.status}. {self.reason}{log}", "red" if self.status == "failed" else "yellow")

    def summary_row(self, weights: str) -> dict[str, Any]:
        variant, cost = self.variant, self.evaluation.cost if self.evaluation else {}

        def scaled(key: str, factor: float) -> float | None:
            return cost[key] * factor if key in cost else None

        return {
            "method": self.name,
            "scale": variant.scale,
            "status": self.status,
            "params": cost.get("params"),
            "gmacs": scaled("macs", 1e-9),
            "gflops": scaled("macs", 2e-9),
            "seconds": cost.get("seconds"),
            "peak_mb": scaled("peak_bytes", 1e-6),
            "label": variant.label,
            "preset": variant.preset,
            "timing": cost.get("timing", ""),
            "uncounted": " ".join(cost.get("uncounted", [])),
            "weights": weights,
            "reason": self.reason,
        }

    def record(self) -> dict[str, Any]:
        """Its entry in run.json."""
        return {
            "name": self.name,
            "method": self.variant.method.name,
            "argument": self.variant.method.argument,
            "preset": self.variant.preset,
            "scale": self.variant.scale,
            "seed": self.seed,
            "settings": self.variant.settings,
            "code": method_digest(self.variant.method),
            "software": self.software,
            "weights": self.weights and self.weights.summary(),
        }


def attachments(outcomes: Iterable[Outcome]) -> dict[str, Path]:
    """The files of the store that belong in the results folder, by their place there. Pictures are the first seed's."""
    files: dict[str, Path] = {}
    for outcome in outcomes:
        name, scale = outcome.name, outcome.variant.scale
        if not outcome.seed:
            files |= {picture_place(name, scale, image): path for image, path in outcome.outputs.items()}
        if outcome.log and outcome.log.exists():
            files[f"logs/{name}-x{scale}.log"] = outcome.log
    return files
