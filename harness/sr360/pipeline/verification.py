"""`harness verify`: repeats a run from its record, and names what differs.

The record may be someone else's. Its command is never run, and it can name only methods that this machine already has.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sr360.errors import InputError
from sr360.metrics.protocols import find_protocol
from sr360.pipeline.benchmark import measure
from sr360.pipeline.experiment import Experiment
from sr360.pipeline.finding import Finding
from sr360.pipeline.folder_scores import score_folders
from sr360.pipeline.outcome import Outcome
from sr360.pipeline.profiling import measure_costs
from sr360.pipeline.weight_choice import recorded_weights
from sr360.plugins.dataset import known_datasets
from sr360.plugins.discovery import known_methods, read_method
from sr360.plugins.method import Method
from sr360.report.results import METRICS, Results, means, of_row
from sr360.runtimes.base import Runtime
from sr360.store import Store

# Other hardware rounds differently, which moves a few pixels by one level.
TOLERANCES = {"ws_psnr": 0.002, "ws_ssim": 5e-5, "vp_psnr": 0.002, "vp_ssim": 5e-5}
COST_TOLERANCE = 1e-3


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


def _repeat(kept: Results, at_hand: AtHand, fresh: Store) -> Results:
    """Inputs, outputs and scores go to the `fresh` store, so that all are computed again."""
    record, protocol = kept.record, find_protocol(kept.record["protocol"]["name"])
    described = record.get("dataset", {})
    data = at_hand.dataset or described.get("argument", "")
    if "outputs" in record and not record["methods"]:
        return score_folders(Path(record["outputs"]), Path(data), protocol, [], kept.scales[0])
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


def _changes(before: Mapping[str, Any], now: Mapping[str, Any]) -> str:
    names = (name for name in {**before, **now} if before.get(name) != now.get(name))
    return "; ".join(f"{name} was {before.get(name)}, is {now.get(name)}" for name in names)


def _circumstances(before: dict[str, Any], now: dict[str, Any]) -> Iterator[Finding]:
    """What may explain a difference, without being one."""

    def facts(record: dict[str, Any]) -> dict[str, dict[str, Any]]:
        machine = record.get("machine", {})
        return {
            "versions": record["versions"],
            "protocol": {"version": record["protocol"]["version"]},
            "machine": machine.get("hardware", {}) | {key: machine.get(key) for key in ("runtime", "device")},
        }

    for subject, stated in facts(before).items():
        if text := _changes(stated, facts(now)[subject]):
            yield Finding(subject, "note", text)
    entries = {(entry["name"], entry["scale"], entry["seed"]): entry for entry in before["methods"]}
    for entry in now["methods"]:
        earlier, title = entries[entry["name"], entry["scale"], entry["seed"]], f"{entry['name']} ×{entry['scale']}"
        if earlier["code"] != entry["code"]:
            yield Finding(title, "note", "Its code has changed.")
        if (earlier["weights"] or {}).get("sha256") != (entry["weights"] or {}).get("sha256"):
            yield Finding(title, "note", "The recorded weights are not here. Name them with --weights.")


def _images(before: dict[str, Any], now: dict[str, Any]) -> Finding:
    hashes = [{(image["name"], image["sha256"]) for image in record["dataset"]["images"]} for record in (before, now)]
    unlike = sorted({name for name, _ in hashes[0] ^ hashes[1]})
    return Finding.unless("images", f"{len(unlike)} are missing or differ: {', '.join(unlike[:8])}." * bool(unlike))


def _row_problems(row: Any, kept: Results, repeated: Results) -> Iterator[str]:
    again: Any = next(of_row(repeated.summary, row.method, row.scale).itertuples(), None)
    if again is None or again.status != "ok":
        yield f"It could not be repeated. {again.reason if again else 'run.json does not say how it was made.'}"
        return
    for cost in ("params", "gmacs", "gflops"):
        was, now = (np.nan if pd.isna(value := getattr(each, cost)) else value for each in (row, again))
        if not np.isclose(was, now, rtol=COST_TOLERANCE, atol=0, equal_nan=True):
            yield f"{cost} was {was:g}, is {now:g}."
    both = of_row(kept.scores, row.method, row.scale).merge(
        of_row(repeated.scores, row.method, row.scale), "left", ["image", "seed"]
    )
    stated = means(kept.scores, row._asdict())
    for metric in METRICS if len(both) else ():
        before, after = both[f"{metric}_x"], both[f"{metric}_y"]
        if (off := ~np.isclose(before, after, rtol=0, atol=TOLERANCES[metric])).any():
            worst: Any = (before - after)[off].abs().fillna(np.inf).idxmax()
            change = f"was {before[worst]:.6g}, is {after[worst]:.6g}"
            yield f"{metric} differs on {off.sum()} images; on {both['image'][worst]} it {change}."
        if not np.isclose(getattr(row, metric), stated[metric], rtol=1e-7, atol=0):
            yield f"Its {metric} in summary.csv is not the mean of scores.csv."


def verify(kept: Results, at_hand: AtHand) -> Iterator[tuple[str, list[Finding]]]:
    """The findings for the run, and then for each of its studies."""
    for name, run in {"The run": kept, **{f"The {name} study": study for name, study in kept.studies.items()}}.items():
        rows = list(run.summary.query("status == 'ok'").itertuples())
        if not rows:
            continue
        with at_hand.store.scratch() as scratch:
            repeated = _repeat(run, at_hand, Store(scratch))
        findings = list(_circumstances(run.record, repeated.record))
        findings += [_images(run.record, repeated.record)] if "dataset" in run.record else []
        for row in rows:
            title = f"{row.label} ×{row.scale}".removesuffix(" ×<NA>")
            findings.append(Finding.unless(title, " ".join(_row_problems(row, run, repeated))))
        yield name, findings
