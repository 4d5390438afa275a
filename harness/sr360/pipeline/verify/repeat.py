"""Repeats a run from its record.

The record may be someone else's. Its command is never run, and it can name only methods that this machine already has.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sr360.errors import InputError
from sr360.metrics.protocols import find_protocol
from sr360.pipeline.benchmark import measure
from sr360.pipeline.experiment import Experiment
from sr360.pipeline.folder_scores import score_folders
from sr360.pipeline.outcome import Outcome
from sr360.pipeline.profiling import measure_costs
from sr360.pipeline.weight_choice import recorded_weights
from sr360.plugins.dataset import known_datasets
from sr360.plugins.discovery import known_methods, read_method
from sr360.plugins.method import Method
from sr360.report.results import Results
from sr360.runtimes.base import Runtime
from sr360.store import Store


@dataclass(frozen=True)
class AtHand:
    """What this machine offers for the repeat."""

    methods: dict[str, Method]
    runtime: Runtime
    store: Store
    dataset: str | None
    weights: dict[str, str]


def trusted_methods(folder: Path, named: list[Path]) -> dict[str, Method]:
    """Those that `harness methods` lists, unless they came with the results, and those that the user names."""
    for plugin in known_datasets().values():
        if plugin.folder.is_relative_to(folder.resolve()):
            raise InputError(f"{plugin.folder} came with the results, and may hold code. Run this from another folder.")
    listed = {
        name: method for name, method in known_methods().items() if not method.folder.is_relative_to(folder.resolve())
    }
    return listed | {method.name: method for method in (read_method(path, str(path)) for path in named)}


def _outcome(entry: dict[str, Any], label: str, at_hand: AtHand) -> Outcome:
    if not (method := at_hand.methods.get(entry["method"])):
        raise InputError(
            f"The run used the method '{entry['method']}'. If you trust its folder, name it with --method."
        )
    variant = replace(method.variant(entry["preset"], entry["scale"], entry["settings"]), label=label)
    weights = entry["weights"] and recorded_weights(
        variant, entry["weights"], at_hand.weights.get(method.name), at_hand.store
    )
    return Outcome(variant, weights or None, entry["name"], entry["seed"])


def repeat(kept: Results, at_hand: AtHand, fresh: Store) -> Results:
    """Inputs, outputs and scores go to the `fresh` store, so that all are computed again."""
    record, protocol = kept.record, find_protocol(kept.record["protocol"]["name"])
    described = record.get("dataset", {})
    data = at_hand.dataset or described.get("argument", "")
    if "outputs" in record and not record["methods"]:
        return score_folders(Path(record["outputs"]), Path(data), protocol, [], kept.scales[0], repeating=kept)
    done = {(row.method, row.scale): str(row.label) for row in kept.summary.query("status == 'ok'").itertuples()}
    entries = (entry for entry in record["methods"] if (entry["name"], entry["scale"]) in done)
    outcomes = [_outcome(entry, done[entry["name"], entry["scale"]], at_hand) for entry in entries]
    experiment = Experiment(
        [],
        data,
        protocol,
        at_hand.runtime,
        at_hand.store,
        [],
        limit=len(described.get("images", [])),
        precision=record.get("precision", "float32"),
    )
    if described:
        return measure(replace(experiment, store=fresh), experiment.open_dataset(), described["split"], outcomes)[0]
    width, height = next(iter(record["machine"]["cost_sizes"].values()))
    return measure_costs(replace(experiment, store=fresh), outcomes, width, height)[0]
