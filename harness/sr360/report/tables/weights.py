"""The notes on the rows' weights: summary.csv's `weights`, summed up for a reader who does not know sr360."""

import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from sr360.report.tables.rows import FACTORS, named, networks, training_facts, weights_of, whose
from sr360.report.tables.table import Note
from sr360.results.budget import BETWEEN_SEEDS, Budget, as_one
from sr360.results.files import Results
from sr360.results.record import images_of

# What tells two trainings apart where their texts do not.
DETAILS = ("train_count", "train_digest", "epochs", *FACTORS, "patch")
UNKNOWN = "training data unknown"
# Parts that say nothing of data or budget: recipe keys, and a checkpoint's entry.
MINOR = re.compile(r"\w+=|entry ")
SHIPPED = re.compile(r"^shipped(?=;| and |$)")
AUTHORS = re.compile(r".*, by its checksum (?=the authors' file)")
VALIDATED = re.compile(r"(\d+) of these images were in their validation set")


def _differences(results: Results, row: Any, rows: pd.DataFrame) -> str:
    alike = rows[(rows["weights"] == row.weights) & (rows["mark"] != row.mark)]
    ours, others = training_facts(results, row), [training_facts(results, other) for other in alike.itertuples()]
    unlike = (key for key in DETAILS if key in ours and any(other.get(key) != ours[key] for other in others))
    return "".join(f"; {key} {str(ours[key])[:12]}" for key in unlike)


def _trainings(results: Results, row: Any) -> list[tuple[str, list[Budget]]]:
    """The words and the stages of a row's weights: once, or for each seed where they differ."""
    texts, seeds = row.weights.split(BETWEEN_SEEDS), list(map(Budget.stages, weights_of(results, row)))
    return list(zip(texts, seeds, strict=True)) if len(texts) == len(seeds) else [(row.weights, seeds[0])]


def _with_budgets(text: str, stages: list[Budget], *, strips: bool, details: bool) -> str:
    """Without `details`, a chain of trainings is one budget. A start from someone else's weights keeps its words."""
    for stage in stages[1:]:
        after = f"; {stage.as_earlier(as_one([stage], strips=strips))}"
        text = text.replace(f"; {stage.as_earlier()}", after * details)
    own = as_one(stages[:1] if details else stages, strips=strips)
    stored = rf"(?:^|(?<=; )){re.escape(str(stages[0]))}((?:, seeds? [\d, ]+)?)(?=;|$)"
    return re.sub(stored, lambda found: own + found[1] * details, text)


def _spelt_out(results: Results, text: str, stages: list[Budget], *, strips: bool, details: bool) -> str:
    text, every = SHIPPED.sub("shipped with sr360", text), len(images_of(results.record))
    text = VALIDATED.sub(lambda n: f"{'all ' * (int(n[1]) == every > 1)}{n[0]}, which chose the checkpoint", text)
    if stages:
        text = _with_budgets(text, stages, strips=strips, details=details)
    if details:
        return text
    parts = [AUTHORS.sub("", part) for part in text.split("; ") if not MINOR.match(part)]
    # A stranger's file has its name and architecture before what is known of it.
    return "; ".join(parts[parts.index(UNKNOWN) :] if UNKNOWN in parts else parts)


def _summed_up(texts: pd.Series, rows: pd.DataFrame) -> str:
    """What the texts of these rows have in common, then what only some say."""
    parts = texts.str.split("; ")
    common = [part for part in parts.iloc[0] if all(part in each for each in parts)]
    extras = parts.map(lambda each: "; ".join(part for part in each if part not in common))
    groups = sorted(rows.loc[texts.index].groupby(extras, sort=False), key=lambda group: len(group[1]))
    names = [named(group, rows) for _, group in groups]
    if len(groups[-1][1]) > 2:
        names[-1] = "The others" if all(extras) else names[-1]
    own = (f"{name}: {extra}" for name, (extra, _) in zip(names, groups, strict=True) if extra)
    return ". ".join(filter(None, ["; ".join(common), *own]))


def _said_once(notes: list[Note]) -> Iterator[Note]:
    """A preset and origin with which three or more notes begin get a note of their own, under all their marks."""
    split = [note.text.split("; ", 2) for note in notes]
    openings = ["; ".join(parts[:2]) * (len(parts) == 3 and parts[0].endswith(" preset")) for parts in split]
    for note, opening in zip(notes, openings, strict=True):
        marks = [other.mark for other, theirs in zip(notes, openings, strict=True) if opening and theirs == opening]
        if len(marks) > 2 and marks[0] == note.mark:
            yield note._replace(text=f"{opening}.", mark=",".join(marks))
        yield note._replace(text=note.text.removeprefix(f"{opening}; ")) if len(marks) > 2 else note


def on_weights(results: Results, rows: pd.DataFrame, details: bool = False) -> Iterator[Note]:
    """For `marked` rows: one line for all trainings, or with `details` one for each kind of weights."""
    told = rows[(rows["status"] == "ok") & ((rows["weights"] != "") | (rows["mark"] != ""))]
    if told.empty:
        return
    trainings = [_trainings(results, row) for row in told.itertuples()]
    strips = any(stage.batch() for row in trainings for _, stages in row for stage in stages)
    texts = [
        BETWEEN_SEEDS.join(dict.fromkeys(_spelt_out(results, *each, strips=strips, details=details) for each in row))
        for row in trainings
    ]
    told = told.assign(weights=texts).sort_values("mark", kind="stable")

    def text(row: Any) -> str:
        said = f"{row.preset} preset; " * bool(row.preset) + row.weights + _differences(results, row, told)
        return str(said) if row.weights else f"{UNKNOWN}; sr360 loaded no weights"

    told = told.assign(text=list(map(text, told.itertuples())))
    topic, notes = "" if details else "weights", []
    if (told["mark"] != "").any():
        yield Note("The rows differ in their training data or budget:", topic=topic)
    for (mark, *_), group in told.groupby(["mark", "text"] if details else ["mark"], sort=False):
        opening = "" if mark and not details else f"Weights{whose(' of {}', group, networks(rows))}: "
        notes.append(Note(f"{opening}{_summed_up(group['text'], rows)}.", str(mark), topic))
    yield from _said_once(notes)
