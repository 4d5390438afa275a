"""run.json: what it takes to repeat a run."""

import platform
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from sr360 import __version__
from sr360.data.dataset import Dataset
from sr360.data.panorama import Panorama
from sr360.metrics.protocols import Protocol
from sr360.pipeline.experiment import Experiment
from sr360.pipeline.outcome import Outcome
from sr360.report.results import FORMAT, Results

LIBRARIES = ("torch", "numpy", "pillow", "numba", "safetensors", "scikit-image")


def base_record(command: list[str], protocol: Protocol) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "command": command,
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"sr360": __version__, "python": platform.python_version()}
        | {name: version(name) for name in LIBRARIES},
        "protocol": {"name": protocol.name, "version": protocol.version, "summary": protocol.summary},
    }


def dataset_record(dataset: Dataset, test: Sequence[Panorama], scales: Sequence[int]) -> dict[str, Any]:
    def entry(image: Panorama) -> dict[str, Any]:
        size = image.size
        trimmed = {f"x{scale}": image.trimmed_size(scale) for scale in scales if image.trimmed_size(scale) != size}
        return {"name": image.name, "sha256": image.sha256, "size": size} | ({"trimmed_to": trimmed} if trimmed else {})

    return {
        "name": dataset.name,
        "demonstration": dataset.demonstration,
        "composition": dataset.composition,
        "test_size": len(dataset.images("test")),
        "images": [entry(image) for image in test],
    }


def results_of(experiment: Experiment, outcomes: Sequence[Outcome], **sections: Any) -> Results:
    record = base_record(experiment.command, experiment.protocol) | {
        "runtime": experiment.runtime.name,
        "device": experiment.runtime.device,
        "precision": "float32",
        "hardware": experiment.runtime.hardware(),
        **sections,
        "methods": [outcome.record() for outcome in outcomes],
    }
    summary = [outcome.summary_row(experiment.protocol.degradation) for outcome in outcomes]
    return Results.from_rows(record, summary, [row for outcome in outcomes for row in outcome.score_rows()])
