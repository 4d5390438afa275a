"""Repeats a run from its record.

The record may be someone else's. Its command is never run, and it can name only methods that this machine already has.
"""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sr360.errors import InputError
from sr360.files import file_sha256
from sr360.metrics.protocols import find_protocol
from sr360.pipeline.outcome import Outcome
from sr360.pipeline.profiling import measure_costs
from sr360.plugins.dataset import known_datasets
from sr360.plugins.discovery import known_methods, read_method
from sr360.plugins.method import Method, Variant
from sr360.results.files import Results
from sr360.runtimes.base import Runtime
from sr360.store import Store
from sr360.study.context import Experiment
from sr360.study.folder_scores import score_folders
from sr360.study.running import measure
from sr360.study.weights.choice import trained_here
from sr360.study.weights.file import Weights
from sr360.study.weights.recognition import recognised
from sr360.study.weights.sources import RELEASED_ORIGIN, named_weights, shipped

Key = tuple[str, int, int | None]  # a row's name, its scale and one of its seeds
NOT_HERE = "The recorded weights are not here. Name them with --weights."


@dataclass(frozen=True)
class AtHand:
    """What this machine offers for the repeat."""

    methods: dict[str, Method]
    runtime: Runtime
    store: Store
    dataset: str | None
    weights: dict[str, str]


@dataclass(frozen=True)
class Repeat:
    results: Results | None  # None if none of the images is here
    # Why other scores, or none, would say nothing against the recorded ones.
    doubts: dict[Key, str] = field(default_factory=dict)


def trusted_methods(folder: Path, named: list[Path]) -> dict[str, Method]:
    """Those that `harness methods` lists, unless they came with the results, and those that the user names."""
    for plugin in known_datasets().values():
        if plugin.folder.is_relative_to(folder.resolve()):
            raise InputError(f"{plugin.folder} came with the results, and may hold code. Run this from another folder.")
    listed = {
        name: method for name, method in known_methods().items() if not method.folder.is_relative_to(folder.resolve())
    }
    return listed | {method.name: method for method in (read_method(path, str(path)) for path in named)}


def _is_recorded(weights: Weights, told: dict[str, Any]) -> bool:
    """A file to which evidence was added later names the one that it was."""
    return told.get("sha256") in (weights.sha256 or file_sha256(weights.path), weights.record.get("formerly", ""))


def _recorded_weights(experiment: Experiment, variant: Variant, told: dict[str, Any]) -> Weights | None:
    """By their hash. Failing that, those that the user named, or the authors'."""
    for weights in filter(None, (shipped(variant), *trained_here(experiment, variant))):
        if _is_recorded(weights, told):
            return weights
    released = "released" if str(told.get("origin")).startswith(RELEASED_ORIGIN) else None
    if source := experiment.weights.get(variant.method.name, released):
        with suppress(InputError):  # they may be those of another of the method's rows
            if named := named_weights(variant, source, experiment.store)[1]:
                return replace(named, entry=named.entry or told.get("entry"))
    return None


def _outcome(experiment: Experiment, entry: dict[str, Any], label: str, at_hand: AtHand) -> tuple[Outcome | None, str]:
    """With the doubt, if any."""
    if not (method := at_hand.methods.get(entry["method"])):
        raise InputError(
            f"The run used the method '{entry['method']}'. If you trust its folder, name it with --method."
        )
    variant = replace(method.variant(entry["preset"], entry["scale"], entry["settings"]), label=label)
    if not (told := entry["weights"]):
        return Outcome(variant, None, entry["name"], entry["seed"]), ""
    if not (weights := _recorded_weights(experiment, variant, told)):
        return None, NOT_HERE
    weights = recognised(experiment, variant, weights)
    doubt = "" if _is_recorded(weights, told) else NOT_HERE
    if weights.standing == "other network" != told.get("standing"):
        doubt = doubt or "Its network has changed since these weights were trained."
    return Outcome(variant, weights, entry["name"], entry["seed"]), doubt


def repeat(kept: Results, at_hand: AtHand, scratch: Path) -> Repeat:
    """Inputs, outputs and scores go to a store of their own in `scratch`, so that all are computed again."""
    record, protocol = kept.record, find_protocol(kept.record["protocol"]["name"])
    described = record.get("dataset", {})
    data = at_hand.dataset or described.get("argument", "")
    if "outputs" in record and not record["methods"]:
        return Repeat(score_folders(Path(record["outputs"]), Path(data), protocol, [], kept.scales[0], repeating=kept))
    precision = record.get("precision", "float32")
    experiment = Experiment(
        [], data, protocol, at_hand.runtime, at_hand.store, scratch, [], at_hand.weights, precision=precision
    )
    done = {(row.method, row.scale): str(row.label) for row in kept.summary.query("status == 'ok'").itertuples()}
    outcomes, doubts = [], dict[Key, str]()
    for entry in (entry for entry in record["methods"] if (entry["name"], entry["scale"]) in done):
        outcome, doubt = _outcome(experiment, entry, done[entry["name"], entry["scale"]], at_hand)
        outcomes += [outcome] if outcome else []
        doubts |= {(entry["name"], entry["scale"], entry["seed"]): doubt} if doubt else {}
    afresh = replace(experiment, store=Store(scratch / "store"))
    if not described:
        width, height = next(iter(record["machine"]["cost_sizes"].values()))
        return Repeat(measure_costs(afresh, outcomes, width, height)[0])
    dataset, names = experiment.open_dataset(), {image["name"] for image in described["images"]}
    images = [image for image in dataset.splits.get(described["split"], []) if image.name in names]
    return Repeat(measure(afresh, dataset, described["split"], outcomes, images)[0] if images else None, doubts)
