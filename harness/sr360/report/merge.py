"""Joins runs that scored the same images in the same way."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from sr360.errors import InputError, refuse_all
from sr360.report.pictures import Files, kept_files
from sr360.report.record import unlike_images
from sr360.report.results import FILES, METRICS, Results, of_row

# What must be equal for two times to share a column.
MACHINE = ("runtime", "device", "hardware")


def _terms(record: dict[str, Any]) -> dict[str, Any]:
    """What two runs must share, beside their images, for their scores to stand in one table."""
    return {
        "protocol": f"{record['protocol']['name']} v{record['protocol']['version']}",
        "precision": record.get("precision", "float32"),
    }


def _conflicts(first: dict[str, Any], other: dict[str, Any]) -> Iterator[str]:
    ours, theirs = _terms(first), _terms(other)
    for term in ours:
        if ours[term] != theirs[term]:
            yield f"its {term} is {theirs[term]}, not {ours[term]}"
    if unlike := unlike_images(first, other):
        yield f"{len(unlike)} of the images are missing or differ, such as '{unlike[0]}'"
    sizes = [record.get("machine", {}).get("cost_sizes", {}) for record in (first, other)]
    if any(sizes[0].get(scale, size) != size for scale, size in sizes[1].items()):
        yield "its costs are for another size"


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
    entries = [
        entry | {"name": name}
        for entry in other.record["methods"]
        if (entry["name"], str(entry["scale"])) == (row.method, str(row.scale))
    ]
    frames: dict[str, Any] = {
        kind: pd.concat([getattr(joined, kind), added[kind]], ignore_index=True) for kind in FILES
    }
    return replace(joined, record=joined.record | {"methods": [*joined.record["methods"], *entries]}, **frames)


def _joined_record(first: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    record = other | first | {"merged": [*first.get("merged", []), other["command"], *other.get("merged", [])]}
    if "machine" in first and "machine" in other:
        sizes = other["machine"]["cost_sizes"] | first["machine"]["cost_sizes"]
        record["machine"] = first["machine"] | {"cost_sizes": sizes}
    if "paper" in record:
        papers = [each["paper"] for each in (first, other) if "paper" in each]
        record["paper"] = papers[0] | {
            "parts": list(dict.fromkeys(part for paper in papers for part in paper["parts"])),
            "studies": list(dict.fromkeys(study for paper in papers for study in paper["studies"])),
            "budget": " and ".join(dict.fromkeys(paper["budget"] for paper in papers)),
            # A plain run says nothing of its budget.
            "full_budget": [paper["full_budget"] for paper in papers] == [True, True],
        }
    return record


def _join(joined: Results, files: dict[str, Path], other: Results, theirs: Files, origin: str) -> Results:
    """Adds the other run's rows, and their pictures to `files`. A row that differs from one of its name is renamed."""
    joined = replace(joined, record=_joined_record(joined.record, other.record), studies=other.studies | joined.studies)
    files |= {place: path for place, path in theirs.items() if place.startswith("images/_") and place not in files}
    row: Any
    for row in other.summary.itertuples():
        name, label, twin = row.method, row.label, of_row(joined.summary, row.method, row.scale)
        if len(twin) and (row.status != "ok" or twin[METRICS].iloc[0].tolist() == [getattr(row, m) for m in METRICS]):
            continue
        if (twin["status"] == "ok").any():
            taken = set(joined.rows(row.scale)["method"])
            name = next(free for number in count(2) if (free := f"{row.method}-{number}") not in taken)
            label = f"{row.label} ({origin})"
        joined = _with_row(_without(joined, name, row.scale), other, row, name, label)
        old, new = (f"images/{method}/x{row.scale}/" for method in (row.method, name))
        files |= {new + place.removeprefix(old): path for place, path in theirs.items() if place.startswith(old)}
    return joined


def merge(runs: Mapping[Path, Results]) -> tuple[Results, dict[str, Path]]:
    """The first run's machine is the one whose timings are kept."""
    (first_folder, joined), *others = runs.items()
    problems = (f"{folder}: {text}." for folder, run in others for text in _conflicts(joined.record, run.record))
    refuse_all(f"These cannot stand in one table with {first_folder}:", problems)
    if others and "dataset" not in joined.record:
        raise InputError("Runs without scores cannot be merged. Profile all the methods in one run.")
    files = kept_files(first_folder)
    for folder, other in others:
        joined = _join(joined, files, other, kept_files(folder), folder.resolve().name)
    return joined, files
