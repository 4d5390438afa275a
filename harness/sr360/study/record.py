"""From measurements to results, with run.json: what it takes to repeat the run."""

import platform
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sr360 import __version__
from sr360.data.dataset import Dataset
from sr360.data.degrade import has_unused_inputs, input_hashes
from sr360.data.panorama import Panorama
from sr360.plugins.code import definition, method_digest
from sr360.plugins.metric import Chosen
from sr360.plugins.protocol import Protocol
from sr360.results.budget import BETWEEN_SEEDS
from sr360.results.files import Results, Rows
from sr360.results.pictures import picture_place
from sr360.results.record import FORMAT
from sr360.store import Store
from sr360.study.candidate import Candidate
from sr360.study.context import Context
from sr360.study.evaluation import Evaluation
from sr360.study.metrics import metric_record
from sr360.study.scoring import Assessment
from sr360.study.spec import Study

LIBRARIES = ("torch", "numpy", "pillow", "numba", "safetensors")


@dataclass(frozen=True)
class Measurement:
    """How one candidate fared."""

    candidate: Candidate
    status: str = "ok"
    reason: str = ""
    log: Path | None = None
    evaluation: Evaluation | None = None


def protocol_record(protocol: Protocol) -> dict[str, Any]:
    own = definition(protocol, protocol.argument, protocol.inputs, protocol.luma, protocol.border)
    return {"name": protocol.name, "version": protocol.version, "summary": protocol.summary} | own


def base_record(command: Sequence[str], protocol: Protocol, metrics: Mapping[str, Chosen]) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "command": list(command),
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"sr360": __version__, "python": platform.python_version()}
        | {name: version(name) for name in LIBRARIES},
        "protocol": protocol_record(protocol),
    } | _present({"metrics": list(map(metric_record, metrics.values()))})


def _present(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


def dataset_record(
    argument: str,
    dataset: Dataset,
    split: str,
    images: Sequence[Panorama],
    scales: Sequence[int],
    protocol: Protocol,
    store: Store,
) -> dict[str, Any]:
    inputs = {f"x{scale}": input_hashes(images, scale, protocol, store) for scale in scales}

    def entry(index: int, image: Panorama) -> dict[str, Any]:
        trimmed = {f"x{scale}": size for scale in scales if (size := image.trimmed_size(scale)) != image.size}
        extras = {"trimmed_to": trimmed, "inputs": {scale: own[index] for scale, own in inputs.items() if own}}
        return {"name": image.name, "sha256": image.sha256, "size": image.size} | _present(extras)

    left_out = dataset.repeated(split)
    return {
        "name": dataset.name,
        "argument": argument,
        "demonstration": dataset.demonstration,
        "composition": dataset.composition,
        "split": split,
        "split_size": len(dataset.images(split)) - len(left_out),
        "images": [entry(*each) for each in enumerate(images)],
    } | _present({"left_out": left_out, "unused_inputs": has_unused_inputs(images, scales, protocol)})


def _entry(measurement: Measurement) -> dict[str, Any]:
    candidate, evaluation = measurement.candidate, measurement.evaluation
    return {
        "name": candidate.name,
        "row": candidate.row or candidate.name,
        "method": candidate.method.name,
        "argument": candidate.method.argument,
        "preset": candidate.preset,
        "scale": candidate.scale,
        "seed": candidate.seed,
        "settings": candidate.settings,
        "code": method_digest(candidate.method),
        "software": evaluation.software if evaluation else {},
        "weights": candidate.weights and candidate.weights.summary(),
    } | _present(
        {
            "sweep": dict(candidate.sweep),
            "recipe": candidate.method.learns and asdict(candidate.recipe),
            "source": candidate.source,
            "strips": candidate.strips,
            "outside": evaluation and evaluation.outside,
        }
    )


def _weights_text(candidates: Sequence[Candidate]) -> str:
    """Of one row. Its seeds are told apart only if they differ in more than the seed and the weights' origin."""
    if candidates[0].module is not None:
        return "a module in memory; training data unknown"
    known = [(each, each.weights) for each in candidates if each.weights]
    origins = " and ".join(dict.fromkeys(weights.origin for _, weights in known))
    seeds = [each.seed or 0 for each, _ in known]
    together = {each.describe(replace(weights, origin=origins), seeds) for each, weights in known}
    return together.pop() if len(together) == 1 else BETWEEN_SEEDS.join(each.describe() for each, _ in known)


def _summary_row(shown: Measurement, seeds: Sequence[Measurement]) -> dict[str, Any]:
    candidate = shown.candidate
    row = {
        "status": shown.status,
        "reason": shown.reason,
        "label": candidate.label + f" (in strips of {candidate.strips})" * bool(candidate.strips),
        "preset": "" if candidate.method.loads_checkpoints else candidate.preset,
    }
    row["weights"] = _weights_text([each.candidate for each in seeds])
    if not (costs := shown.evaluation and shown.evaluation.costs):
        return row
    return row | {
        "params": costs.params,
        "gmacs": costs.macs and costs.macs * 1e-9,
        "gflops": costs.macs and costs.macs * 2e-9,
        "seconds": costs.seconds,
        "peak_mb": costs.peak_bytes and costs.peak_bytes * 1e-6,
        "timing": costs.timing,
        "uncounted": " ".join(costs.uncounted),
    }


def _measured_rows(
    key: dict[str, Any], seeds: Sequence[Measurement], assessments: Mapping[Path, Assessment]
) -> tuple[Rows, Rows]:
    """Scores and located errors. Squared errors are pooled over the images, since a flat sky can have none."""
    scores = []
    totals: Counter[tuple[str, float]] = Counter()
    counts: Counter[tuple[str, float]] = Counter()
    for each in seeds:
        for image, output in each.evaluation.outputs.items() if each.evaluation else ():
            found = assessments[output]
            scores.append(key | {"image": image, "seed": each.candidate.seed} | found.scores)
            for along, position, error in found.errors:
                totals[along, position] += error
                counts[along, position] += 1
    return scores, [key | {"along": at[0], "position": at[1], "mse": totals[at] / counts[at]} for at in counts]


def results_of(
    study: Study,
    context: Context,
    measurements: Sequence[Measurement],
    cost_sizes: Mapping[int, tuple[int, int]],
    dataset: dict[str, Any] | None = None,
    assessments: Mapping[Path, Assessment] | None = None,
    references: Mapping[str, Path] | None = None,
    kept: Collection[str] = (),
) -> Results:
    """`assessments` are by output. Costs, and the pictures of the `kept` images, are those of a row's first seed."""
    machine = {
        "runtime": context.runtime.name,
        "device": context.runtime.device,
        "hardware": context.runtime.hardware(),
        "cost_sizes": {f"x{scale}": size for scale, size in cost_sizes.items()},
    }
    record = base_record(context.command, study.found_protocol, study.found_metrics if dataset else {}) | {
        "precision": study.precision,
        "machine": machine,
    }
    record |= _present({"dataset": dataset}) | {"methods": list(map(_entry, measurements))}
    rows: dict[tuple[str, int], list[Measurement]] = defaultdict(list)
    for each in measurements:
        rows[each.candidate.name, each.candidate.scale].append(each)
    summary: Rows = []
    scores: Rows = []
    errors: Rows = []
    files = dict(references or {})
    for (name, scale), seeds in rows.items():
        # A mean over the seeds that happened to succeed would flatter the method.
        shown, key = next((each for each in seeds if each.status != "ok"), seeds[0]), {"method": name, "scale": scale}
        summary.append(key | _summary_row(shown, seeds))
        if shown.evaluation:
            own_scores, own_errors = _measured_rows(key, seeds, assessments or {})
            scores += own_scores
            errors += own_errors
            outputs = shown.evaluation.outputs
            files |= {picture_place(name, scale, image): path for image, path in outputs.items() if image in kept}
        elif shown.log and shown.log.exists():
            files[f"logs/{name}-x{scale}.log"] = shown.log
    return Results.from_rows(record, summary, scores, errors, files)
