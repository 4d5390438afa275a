"""Joins runs that scored the same images in the same way."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from sr360.errors import InputError
from sr360.report.conflicts import refuse_conflicts, uncompared_inputs
from sr360.results.files import FILES, METRICS, Results, of_row
from sr360.results.pictures import Files, kept_files

# What must be equal for two times to share a column.
MACHINE = ("runtime", "device", "hardware")


def _without(run: Results, method: str, scale: Any) -> Results:
    frames = {name: getattr(run, name).drop(of_row(getattr(run, name), method, scale).index) for name in FILES}
    entries = [entry for entry in run.record["methods"] if (entry["name"], str(entry["scale"])) != (method, str(scale))]
    return replace(run, record=run.record | {"methods": entries}, **frames)


def _with_row(joined: Results, other: Results, row: Any, name: str, label: str) -> Results:
    added = {kind: of_row(getattr(other, kind), row.method, row.scale).assign(method=name) for kind in FILES}
    added["summary"] = added["summary"].assign(label=label)
    machines = [run.record.get("machine", {}) for run in (joined, other)]
    if row.timing and any(machines[0].get(part) != machines[1].get(part) for part in MACHINE):
        added["summary"] = added["summary"].assign(seconds=float("nan"), peak_mb=float("nan"), timing="elsewhere")
    entries = [entry | {"name": name} for entry in other.entries(row.method, row.scale)]
    frames: dict[str, Any] = {
        kind: pd.concat([getattr(joined, kind), added[kind]], ignore_index=True) for kind in FILES
    }
    return replace(joined, record=joined.record | {"methods": [*joined.record["methods"], *entries]}, **frames)


def _joined_dataset(first: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    """The first one, with what only the other knows of the same images."""
    theirs = {image["name"]: image for image in other["images"]}

    def joined(image: dict[str, Any]) -> dict[str, Any]:
        twin = theirs[image["name"]]
        return image | {key: twin[key] | image.get(key, {}) for key in ("inputs", "trimmed_to") if key in twin}

    flags = {key: True for key in ("demonstration", "unused_inputs") if other.get(key)}
    return other | first | flags | {"images": list(map(joined, first["images"]))}


def _joined_record(first: dict[str, Any], other: dict[str, Any], uncompared: list[str]) -> dict[str, Any]:
    record = other | first | {"merged": [*first.get("merged", []), other["command"], *other.get("merged", [])]}
    record["dataset"] = _joined_dataset(first["dataset"], other["dataset"])
    if scales := {*uncompared, *first.get("uncompared_inputs", []), *other.get("uncompared_inputs", [])}:
        record["uncompared_inputs"] = sorted(scales)
    if "machine" in first and "machine" in other:
        sizes = other["machine"]["cost_sizes"] | first["machine"]["cost_sizes"]
        record["machine"] = first["machine"] | {"cost_sizes": sizes}
    if "paper" in record:
        papers = [each["paper"] for each in (first, other) if "paper" in each]
        # A plain run says nothing of its budget.
        budgets = [*(paper["budget"] for paper in papers), *["the weights of a plain run"] * (len(papers) == 1)]
        record["paper"] = papers[0] | {
            "parts": list(dict.fromkeys(part for paper in papers for part in paper["parts"])),
            "studies": list(dict.fromkeys(study for paper in papers for study in paper["studies"])),
            "preset": " and ".join(dict.fromkeys(paper["preset"] for paper in papers)),
            "budget": " and ".join(dict.fromkeys(budgets)),
            "full_budget": [paper["full_budget"] for paper in papers] == [True, True],
        }
    return record


def _identity(run: Results, method: str, scale: Any) -> tuple[object, ...]:
    """Equal for a row that two runs both have. Under `paper`, a row has the seed that its weights record."""
    entries = [(entry["seed"], entry["weights"] or {}) for entry in run.entries(method, scale)]
    origins = [(weights.get("sha256"), weights.get("seed") if seed is None else seed) for seed, weights in entries]
    return origins, of_row(run.scores, method, scale).sort_values(["seed", "image"])[METRICS].to_numpy().tolist()


def _has_row(joined: Results, other: Results, row: Any) -> bool:
    """Under its own name, or one that an earlier merge gave it."""
    names = list(filter(re.compile(rf"{re.escape(row.method)}(-\d+)?").fullmatch, joined.rows(row.scale)["method"]))
    if row.status != "ok":
        return row.method in names
    return _identity(other, row.method, row.scale) in (_identity(joined, name, row.scale) for name in names)


def _join(joined: Results, files: dict[str, Path], other: Results, theirs: Files, origin: str) -> Results:
    """Adds the other run's rows, and their pictures to `files`. A row that differs from one of its name is renamed."""
    record = _joined_record(joined.record, other.record, uncompared_inputs(joined, other))
    joined = replace(joined, record=record, studies=other.studies | joined.studies)
    files |= {place: path for place, path in theirs.items() if place.startswith("images/_") and place not in files}
    row: Any
    for row in other.summary.itertuples():
        name, label, twin = row.method, row.label, of_row(joined.summary, row.method, row.scale)
        if _has_row(joined, other, row):
            continue
        if (twin["status"] == "ok").any():
            taken = set(joined.rows(row.scale)["method"])
            name = next(free for number in count(2) if (free := f"{row.method}-{number}") not in taken)
            label += f" ({origin})" * (label in set(twin["label"]))
        joined = _with_row(_without(joined, name, row.scale), other, row, name, label)
        old, new = (f"images/{method}/x{row.scale}/" for method in (row.method, name))
        files |= {new + place.removeprefix(old): path for place, path in theirs.items() if place.startswith(old)}
    return joined


def merge(runs: Mapping[Path, Results]) -> tuple[Results, dict[str, Path]]:
    """The first run's machine is the one whose timings are kept."""
    (first_folder, joined), *others = runs.items()
    refuse_conflicts(runs)
    if others and "dataset" not in joined.record:
        raise InputError("Runs without scores cannot be merged. Profile all the methods in one run.")
    files = kept_files(first_folder)
    for folder, other in others:
        joined = _join(joined, files, other, kept_files(folder), folder.resolve().name)
    return joined, files
