"""Which rows of a table were trained alike, and the notes on their weights."""

import math
from collections.abc import Hashable, Iterator
from itertools import count, product
from typing import Any

import pandas as pd

from sr360.report.tables.rows import networks, whose
from sr360.report.tables.table import LETTERS, Note
from sr360.results.files import Results

FACTORS = ("steps", "batch", "accumulate", "processes", "strip_width")
# What tells two trainings apart where their texts do not.
DETAILS = ("train_count", "train_digest", "epochs", *FACTORS)
Facts = dict[str, Any]


def _facts(results: Results, row: Any) -> Facts:
    """What run.json says of a row's training. The seeds of a row share it."""
    weights = next((entry["weights"] or {} for entry in results.entries(row.method, row.scale)), {})
    recipe = weights["recipe"] if isinstance(weights.get("recipe"), dict) else {}
    return {key: value for key, value in (recipe | weights).items() if isinstance(value, str | int | float)}


def _budget(facts: Facts) -> Hashable:
    numbers = {key: value for key, value in facts.items() if not isinstance(value, str)}
    if "epochs" in numbers:
        return "epochs", numbers["epochs"]
    if "steps" not in numbers:
        return None
    # A strip width of 0 is the whole panorama.
    return "columns" if numbers.get("strip_width") else "images", math.prod(numbers.get(key) or 1 for key in FACTORS)


def _training(facts: Facts, table: list[Facts]) -> Hashable:
    """None where the data is unknown. Without a digest, a name stands for the only images that have it."""
    if "dataset" not in facts:
        return None
    digests = {
        each["train_digest"] for each in table if "train_digest" in each and each.get("dataset") == facts["dataset"]
    }
    data = facts.get("train_digest", digests.pop() if len(digests) == 1 else facts["dataset"])
    return data, facts.get("degradation"), _budget(facts)


def marked(results: Results, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with a `mark`: a letter for each training among them, unless there is only one."""
    scored = networks(rows).query("status == 'ok'") if "dataset" in results.record else rows[:0]
    facts = [_facts(results, row) for row in scored.itertuples()]
    trainings = [_training(each, facts) for each in facts]
    names = ("".join(letters) for length in count(1) for letters in product(LETTERS, repeat=length))
    letters = dict(zip(dict.fromkeys(trainings), names, strict=False))
    marks = {index: letters[each] for index, each in zip(scored.index, trainings, strict=True) if len(letters) > 1}
    return rows.assign(mark=[marks.get(index, "") for index in rows.index])


def _details(results: Results, row: Any, rows: pd.DataFrame) -> str:
    alike = rows[(rows["weights"] == row.weights) & (rows["mark"] != row.mark)]
    ours, others = _facts(results, row), [_facts(results, other) for other in alike.itertuples()]
    unlike = (key for key in DETAILS if key in ours and any(other.get(key) != ours[key] for other in others))
    return "".join(f"; {key} {str(ours[key])[:12]}" for key in unlike)


def on_weights(results: Results, rows: pd.DataFrame) -> Iterator[str | Note]:
    """For `marked` rows."""
    told = rows[(rows["status"] == "ok") & ((rows["weights"] != "") | (rows["mark"] != ""))]
    told = told.assign(preset=told["preset"].where(told["weights"] != "", "")).sort_values("mark", kind="stable")
    if (told["mark"] != "").any():
        yield "Raised letters group the rows by training data and budget."
    for (mark, preset, text), group in told.groupby(["mark", "preset", "weights"], sort=False):
        details = _details(results, next(group.itertuples()), told)
        said = f"{preset} preset; {text}{details}" if text else "unknown; sr360 loaded none"
        yield Note(f"Weights{whose(' of {}', group, networks(rows))}: {said}.", str(mark))
