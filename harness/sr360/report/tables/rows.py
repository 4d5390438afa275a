"""How notes name the rows that they cover, and which rows were trained alike."""

import math
from collections.abc import Hashable, Iterator, Sequence
from itertools import count, product
from typing import Any

import pandas as pd

from sr360.report.tables.table import LETTERS
from sr360.results.files import Results

FACTORS = ("steps", "batch", "accumulate", "processes", "strip_width")
Facts = dict[str, Any]


def networks(rows: pd.DataFrame) -> pd.DataFrame:
    """Those that have parameters, or may have."""
    return rows[(rows["params"] != 0).fillna(True) | (rows["weights"] != "")]


def named(some: pd.DataFrame, rows: pd.DataFrame) -> str:
    """With their scales, where a label has other rows too."""
    others = set(rows.drop(some.index)["label"])
    pairs = zip(some["label"], some["scale"], strict=True)
    names = (f"{label} ×{scale}" if label in others and pd.notna(scale) else label for label, scale in pairs)
    return ", ".join(dict.fromkeys(names))


def whose(form: str, some: pd.DataFrame, rows: pd.DataFrame, every: str = "") -> str:
    """Their names in `form`, or `every` if they are all the rows."""
    return every if len(some) == len(rows) else form.format(named(some, rows))


def _plain(told: Facts) -> Facts:
    """Its words and numbers, with those of its recipe."""
    recipe = told["recipe"] if isinstance(told.get("recipe"), dict) else {}
    return {key: value for key, value in (recipe | told).items() if isinstance(value, str | int | float)}


def weights_of(results: Results, row: Any) -> list[Facts]:
    """What run.json says of the weights of each of a row's seeds."""
    return [entry["weights"] or {} for entry in results.entries(row.method, row.scale)] or [{}]


def training_facts(results: Results, row: Any) -> Facts:
    """Of its first seed."""
    return _with_stages(weights_of(results, row)[0])


def _with_stages(weights: Facts) -> Facts:
    stages = weights["init"] if isinstance(weights.get("init"), list) else []
    return _plain(weights) | (
        {"init": tuple(_stage(each) for each in stages if isinstance(each, dict))} if stages else {}
    )


def _stage(stage: Facts) -> Hashable:
    """An earlier training, by its data and budget if they are known, and else by its file."""
    facts = _plain(stage)
    return (facts.get("dataset"), facts.get("scale"), _budget(facts)) if "steps" in facts else facts.get("sha256")


def _numbers(facts: Facts) -> Facts:
    return {key: value for key, value in facts.items() if isinstance(value, int | float)}


def _budget(facts: Facts) -> Hashable:
    numbers = _numbers(facts)
    if "epochs" in numbers:
        return "epochs", numbers["epochs"]
    if "steps" not in numbers:
        return None
    if side := numbers.get("patch"):
        return "pixels", side**2 * math.prod(numbers.get(key) or 1 for key in FACTORS if key != "strip_width")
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
    return data, facts.get("degradation"), _budget(facts), facts.get("init")


def marked_alike(parts: Sequence[tuple[Results, pd.DataFrame]]) -> list[pd.DataFrame]:
    """Each test set's rows with a `mark`: a letter for each training among them all, unless there is only one."""
    facts = {
        (number, row.Index): list(map(_with_stages, weights_of(results, row)))
        for number, (results, rows) in enumerate(parts)
        if "dataset" in results.record
        for row in networks(rows).query("status == 'ok'").itertuples()
    }
    table = [each for seeds in facts.values() for each in seeds]
    trainings = {key: frozenset(_training(each, table) for each in seeds) for key, seeds in facts.items()}
    names = ("".join(letters) for length in count(1) for letters in product(LETTERS, repeat=length))
    letters = dict(zip(dict.fromkeys(trainings.values()), names, strict=False))
    marks = {key: letters[each] for key, each in trainings.items() if len(letters) > 1}
    return [
        rows.assign(mark=[marks.get((number, index), "") for index in rows.index])
        for number, (_, rows) in enumerate(parts)
    ]


def marked(results: Results, rows: pd.DataFrame) -> pd.DataFrame:
    return marked_alike([(results, rows)])[0]


def on_trainings(results: Results, rows: pd.DataFrame) -> Iterator[str]:
    """For `marked` rows that differ in their settings, which some networks take without being trained again."""
    facts = [training_facts(results, row) for row in rows.query("status == 'ok'").itertuples()]
    files = [each["sha256"] for each in facts if "sha256" in each]
    if len(facts) > 1 and all("dataset" in each for each in facts) and len(set(files)) == len(files):
        yield f"Each row is a training of its own{', with the same data and budget' * (not any(rows['mark']))}."
