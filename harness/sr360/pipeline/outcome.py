"""How one variant fared, and the rows that say so."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sr360.console import say
from sr360.errors import MethodError, UntrainedError
from sr360.pipeline.evaluation import Evaluation
from sr360.pipeline.experiment import Experiment
from sr360.pipeline.weights import Weights
from sr360.plugins.code import code_digest
from sr360.plugins.method import Variant


@dataclass
class Outcome:
    variant: Variant
    weights: Weights | None
    status: str = "ok"
    reason: str = ""
    log: Path | None = None
    evaluation: Evaluation | None = None
    software: dict[str, str] = field(default_factory=dict)
    scores: dict[str, dict[str, float]] = field(default_factory=dict)  # by image

    def attempt(self, experiment: Experiment, work: Callable[[], Evaluation], if_untrained: str = "") -> None:
        """Does the work, or notes why not. Either way the user is told."""
        title = self.variant.title
        if self.variant.unavailable:
            self.status, self.reason = "skipped", self.variant.unavailable
        else:
            try:
                self.software = experiment.runtime.software(self.variant.method)
                self.evaluation = work()
            except UntrainedError:
                self.status, self.reason = "skipped", if_untrained
            except MethodError as error:
                self.status, self.reason, self.log = "failed", str(error), error.log
        if self.evaluation:
            origin = f" Weights: {self.weights.describe(experiment.protocol.degradation)}." if self.weights else ""
            say(f"{title}: {'done' if self.evaluation.computed else 'already in the store'}.{origin}")
        else:
            log = f" Log: {self.log}" if self.log else ""
            say(f"{title}: {self.status}. {self.reason}{log}", "red" if self.status == "failed" else "yellow")

    def score_rows(self) -> list[dict[str, Any]]:
        key = {"method": self.variant.method.name, "scale": self.variant.scale}
        return [key | {"image": name} | scores for name, scores in self.scores.items()]

    def summary_row(self, degradation: str) -> dict[str, Any]:
        variant, cost = self.variant, self.evaluation.cost if self.evaluation else {}

        def scaled(key: str, factor: float) -> float | None:
            return cost[key] * factor if key in cost else None

        return {
            "method": variant.method.name,
            "scale": variant.scale,
            "status": self.status,
            "params": cost.get("params"),
            "gmacs": scaled("macs", 1e-9),
            "gflops": scaled("macs", 2e-9),
            "seconds": cost.get("seconds"),
            "peak_mb": scaled("peak_bytes", 1e-6),
            "label": variant.label,
            "preset": variant.preset,
            "timing": cost.get("timing", "forward") if cost else "",
            "uncounted": " ".join(cost.get("uncounted", [])),
            "weights": self.weights.describe(degradation) if self.weights else "",
            "reason": self.reason,
        }

    def record(self) -> dict[str, Any]:
        """This variant's entry in run.json."""
        weights = None
        if self.weights:
            told = {key: value for key, value in self.weights.record.items() if key not in ("train", "val", "settings")}
            weights = told | {"origin": self.weights.origin, "sha256": self.weights.sha256}
            weights["entry"] = self.evaluation.cost.get("weights_entry") if self.evaluation else None
        return {
            "method": self.variant.method.name,
            "argument": self.variant.method.argument,
            "preset": self.variant.preset,
            "scale": self.variant.scale,
            "settings": self.variant.settings,
            "code": code_digest(plugin=self.variant.method.folder),
            "software": self.software,
            "weights": weights,
        }
