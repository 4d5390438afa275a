"""From outcomes to results, with run.json: what it takes to repeat the run."""

import platform
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from sr360 import __version__
from sr360.data.dataset import Dataset
from sr360.data.degrade import has_unused_inputs
from sr360.data.panorama import Panorama
from sr360.files import read_json
from sr360.metrics.protocols import Protocol
from sr360.pipeline.outcome import Outcome
from sr360.results.files import Results, Rows
from sr360.results.record import FORMAT
from sr360.study.context import Experiment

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


def _present(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


def dataset_record(
    experiment: Experiment, dataset: Dataset, split: str, images: Sequence[Panorama], scales: Sequence[int]
) -> dict[str, Any]:
    ready_made = scales if experiment.protocol.degradation == "ready-made" else []

    def entry(image: Panorama) -> dict[str, Any]:
        trimmed = {f"x{scale}": size for scale in scales if (size := image.trimmed_size(scale)) != image.size}
        extras = {"trimmed_to": trimmed, "inputs": {f"x{scale}": image.input_sha256(scale) for scale in ready_made}}
        return {"name": image.name, "sha256": image.sha256, "size": image.size} | _present(extras)

    left_out = dataset.repeated(split)
    return {
        "name": dataset.name,
        "argument": experiment.dataset,
        "demonstration": dataset.demonstration,
        "composition": dataset.composition,
        "split": split,
        "split_size": len(dataset.images(split)) - len(left_out),
        "images": [entry(image) for image in images],
    } | _present({"left_out": left_out, "unused_inputs": has_unused_inputs(images, scales, experiment.protocol)})


def _measured_rows(key: dict[str, Any], seeds: list[Outcome]) -> tuple[Rows, Rows]:
    """Scores and located errors. Squared errors are pooled over the images, since a flat sky can have none."""
    scores = []
    totals: Counter[tuple[str, float]] = Counter()
    counts: Counter[tuple[str, float]] = Counter()
    for outcome in seeds:
        for image, path in outcome.assessments.items():
            found = read_json(path)
            scores.append(key | {"image": image, "seed": outcome.seed} | found["scores"])
            for along, position, error in found["errors"]:
                totals[along, position] += error
                counts[along, position] += 1
    return scores, [key | {"along": at[0], "position": at[1], "mse": totals[at] / counts[at]} for at in counts]


def _weights_text(outcomes: list[Outcome], degradation: str) -> str:
    """Of one row. Its seeds are told apart only if they differ in more than the seed."""
    known = [(each.variant, each.weights) for each in outcomes if each.weights]
    seeds = [weights.record.get("seed", 0) for _, weights in known]
    together = {weights.describe(variant, degradation, seeds) for variant, weights in known}
    if len(together) == 1:
        return together.pop()
    return "; and ".join(weights.describe(variant, degradation) for variant, weights in known)


def results_of(
    experiment: Experiment, outcomes: Sequence[Outcome], cost_sizes: Mapping[int, tuple[int, int]], **sections: Any
) -> Results:
    machine = {
        "runtime": experiment.runtime.name,
        "device": experiment.runtime.device,
        "hardware": experiment.runtime.hardware(),
        "cost_sizes": {f"x{scale}": size for scale, size in cost_sizes.items()},
    }
    record = base_record(experiment.command, experiment.protocol) | {
        "precision": experiment.precision,
        "machine": machine,
        **sections,
        "methods": [outcome.record() for outcome in outcomes],
    }
    rows: dict[tuple[str, int], list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        rows[outcome.name, outcome.variant.scale].append(outcome)
    summary: Rows = []
    scores: Rows = []
    errors: Rows = []
    for (name, scale), seeds in rows.items():
        # A mean over the seeds that happened to succeed would flatter the method.
        shown = next((outcome for outcome in seeds if outcome.status != "ok"), seeds[0])
        summary.append(shown.summary_row(_weights_text(seeds, experiment.protocol.degradation)))
        if shown.status == "ok":
            own_scores, own_errors = _measured_rows({"method": name, "scale": scale}, seeds)
            scores += own_scores
            errors += own_errors
    return Results.from_rows(record, summary, scores, errors)
