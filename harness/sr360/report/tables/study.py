"""A study's tables: its rows down, its test sets and scales across, and published figures below."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

import pandas as pd

from sr360.plugins.metric import Metric
from sr360.report.families import baselines, conditions
from sr360.report.tables import notes
from sr360.report.tables.choice import Choice, choices, lines_of
from sr360.report.tables.columns import COST_HEADINGS, GAIN, figure_cell, gains, measured, quantities, usual_baseline
from sr360.report.tables.rows import marked_alike, on_trainings
from sr360.report.tables.table import BLANK, PUBLISHED, TICK, Cell, Column, Note, Table
from sr360.report.tables.weights import on_weights
from sr360.results.files import Results
from sr360.results.layout import Published
from sr360.results.record import cost_sizes, layout_of

USUAL_COSTS = ["params", "gflops", "seconds"]
UNLIKE = "‡"


@dataclass(frozen=True)
class Slot:
    """A column of figures. Costs are of no one test set."""

    test_set: str | None
    scale: Any
    name: str


def setting_cell(value: Any) -> Cell:
    if isinstance(value, bool):
        return Cell(TICK if value else BLANK, plain="yes" if value else "no")
    if isinstance(value, int | float):
        return Cell(f"{value:g}" if isinstance(value, float) else str(value), plain=value)
    return Cell(value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False))


def _setting_column(choice: Choice, key: str) -> Column:
    cells = []
    for line in choice.lines:
        # A preset may differ between the scales.
        found = list(dict.fromkeys(setting_cell(conditions(entry).get(key)) for entry in choice.entries(line)))
        cells.append(found[0] if len(found) == 1 else Cell(" / ".join(cell.text for cell in found)))
    return Column(key, choice.layout.labels.get(key, key), cells)


def _naming_columns(choice: Choice, settings: list[str], rows: pd.DataFrame) -> list[Column]:
    """`rows` are the `marked` ones of all its test sets."""
    texts, marks = [], []
    for line in choice.lines:
        own = rows.loc[[each == line for each in lines_of(rows)]]
        texts.append(line.label + ("" if "ok" in set(own["status"]) else f" ({own['status'].iloc[0]})"))
        marks.append(",".join(sorted(set(own["mark"]) - {""})))
    columns = [_setting_column(choice, key) for key in settings]
    methods = {entry["method"] for line in choice.lines for entry in choice.entries(line)}
    if len(methods) != 1 or len(set(zip(*(column.cells for column in columns), strict=True))) < len(texts):
        columns.insert(0, Column.of_words("method", choice.layout.labels.get("method", "Method"), texts))
    return [columns[0].with_marks(marks), *columns[1:]]


def _slots(choice: Choice, figures: list[str]) -> list[Slot]:
    places = [(name, scale) for name, part in choice.parts.items() for scale in choice.scales if len(part.rows(scale))]
    scores = [name for name in figures if name not in COST_HEADINGS]
    if len(choice.parts) == 1:
        return [
            Slot(test_set if name in scores else None, scale, name) for test_set, scale in places for name in figures
        ]
    before = list(takewhile(lambda name: name not in scores, figures))
    after = [name for name in figures if name not in (*before, *scores)]
    return [
        *(Slot(None, scale, name) for scale in choice.scales for name in before),
        *(Slot(*place, name) for place in places for name in scores),
        *(Slot(None, scale, name) for scale in choice.scales for name in after),
    ]


def _costs(choice: Choice, scale: Any) -> Results:
    """Each row's costs from the first test set that has it. Of those for another size, only the parameters compare."""
    first, *others = (part for part in choice.parts.values() if len(part.rows(scale)))
    rows = [first.rows(scale)]
    for part in others:
        alike = cost_sizes(part.record).get(f"x{scale}") == cost_sizes(first.record).get(f"x{scale}")
        blank: dict[str, Any] = dict.fromkeys(COST_HEADINGS.keys() - {"params"}, float("nan"))
        rows.append(part.rows(scale) if alike else part.rows(scale).assign(**blank))
    return replace(first, summary=pd.concat(rows, ignore_index=True).drop_duplicates("method"))


def _placed(column: Column, slot: Slot, choice: Choice, caption: str) -> Column:
    """With the key and headings that say its test set and scale."""
    labels, groups = choice.layout.labels, []
    keys: list[str] = []
    if len(choice.parts) > 1:
        keys += filter(None, [slot.test_set])
        groups.append(labels.get(slot.test_set, slot.test_set) if slot.test_set else "")
    if pd.notna(slot.scale) and len(choice.layout.scales or ()) != 1:
        keys.append(f"x{slot.scale}")
    if len(choice.scales) > 1 or (pd.notna(slot.scale) and "{scale}" not in caption):
        groups.append(f"×{slot.scale}" if pd.notna(slot.scale) else "other outputs")
    key = "_".join([*keys, slot.name])
    return Column(key, labels.get(slot.name, column.heading), column.cells, tuple(groups), late=slot.name == GAIN)


def _quoted(row: Published, slot: Slot, choice: Choice) -> Cell:
    """Papers give their figures for test images."""
    for name in [slot.test_set] if slot.test_set else choice.parts:
        dataset = choice.parts[name].record.get("dataset")
        for scores in row.scores if dataset and dataset["split"] == "test" and slot.name != GAIN else ():
            if (scores.test, str(scores.scale)) == (name, str(slot.scale)) and slot.name in (scores.model_extra or {}):
                return figure_cell(quantities(choice.source)[slot.name], (scores.model_extra or {})[slot.name])
    return Cell(BLANK, plain="")


def _with_published(table: Table, slots: list[Slot], choice: Choice, offered: list[Published]) -> Table:
    named = [row for name in dict.fromkeys(choice.layout.rows or ()) for row in offered if row.label == name]
    quoted = [(row, [_quoted(row, slot, choice) for slot in slots]) for row in named or offered]
    if not (quoted := [(row, cells) for row, cells in quoted if any(cell.value is not None for cell in cells)]):
        return table
    protocol = choice.source.record["protocol"]["name"]
    numbers: dict[str, str] = {}
    lines = []
    for row, cells in quoted:
        terms = f"protocol {row.protocol}" if row.protocol else "protocol unknown"
        number = numbers.setdefault(f"{row.source}; {terms}.", str(len(numbers) + 1))
        label = choice.layout.labels.get(row.label, row.label)
        lines.append([Cell(label + UNLIKE * (row.protocol != protocol), mark=number, plain=label), *cells])
    remarks: list[str | Note] = [
        Note(
            "Published figures are quoted, not measured, and take no part in ranks or in the notes above:",
            "",
            PUBLISHED,
        ),
        *(Note(text, number, PUBLISHED) for text, number in numbers.items()),
    ]
    if any(row.protocol != protocol for row, _ in quoted):
        remarks.append(
            f"{UNLIKE} Its protocol is unknown or not {protocol}, so it may not compare with the measured rows."
        )
    added = zip(table.columns, zip(*lines, strict=True), strict=True)
    columns = [replace(column, cells=[*column.cells, *cells]) for column, cells in added]
    return replace(table, columns=columns, notes=[*table.notes, *remarks], sources=[row.source for row, _ in quoted])


def _notes(
    choice: Choice, marked: list[pd.DataFrame], figures: list[str], score: Metric | None, details: bool
) -> Iterator[Note]:
    """`marked` are the rows of each test set."""
    sets = {
        choice.layout.labels.get(name, name): (part, own)
        for (name, part), own in zip(choice.parts.items(), marked, strict=True)
    }
    scored = {name: (part, own) for name, (part, own) in sets.items() if "dataset" in part.record}
    if score:
        places = {
            " ".join([name] * (len(sets) > 1) + [f"×{scale}"] * (len(choice.scales) > 1)): (part, scale)
            for name, (part, _) in scored.items()
            for scale in part.scales
        }
        yield from notes.together({name: notes.on_separation(*each, score) for name, each in places.items()})
    yield from notes.together({name: notes.on_scores(*each, details) for name, each in scored.items()})
    yield from notes.together({name: on_weights(*each, details) for name, each in sets.items()})
    if details:
        yield from notes.together({name: on_trainings(*each) for name, each in scored.items() if choice.settings})
    yield from notes.together({name: notes.on_rows(*each) for name, each in sets.items()})
    costs = {f"×{scale}": _costs(choice, scale) for scale in choice.scales}
    yield from notes.together({at: notes.on_costs(own, own.summary, figures, details) for at, own in costs.items()})


def _gains(choice: Choice, score: Metric, baseline: str) -> tuple[dict[Slot, Column], str]:
    """The columns, and the sentence that explains them."""
    whole, columns, sentence = choice.source.by_test_set(), {}, ""
    for name, part in choice.parts.items():
        for scale in part.scales:
            over, methods = baselines(whole[name], scale, baseline, choice.layout.labels), choice.methods(part, scale)
            columns[Slot(name, scale, GAIN)] = gains(whole[name], scale, score, methods, over.of if over else {})
            sentence = sentence or (notes.on_gain(score, over.label, over.keys) if over else "")
    return columns, sentence or notes.on_gain(score, baseline)


def study_table(results: Results, choice: Choice) -> Table:
    layout, settings = choice.layout, choice.settings
    details = layout.details or notes.wants_details(results.record)
    marked = marked_alike([(part, part.summary) for part in choice.parts.values()])
    rows = pd.concat(marked, ignore_index=True)
    metrics, known = choice.source.metrics, quantities(choice.source)
    figures = [name for name in dict.fromkeys(layout.columns or ()) if name in known]
    figures = figures or [name for name in (*choice.source.shown_metrics, *USUAL_COSTS) if rows[name].notna().any()]
    score = next((metrics[name] for name in figures if name in metrics), None)
    baseline = usual_baseline(choice.source) if layout.baseline is None else layout.baseline
    gained, on_gain = _gains(choice, score, baseline) if score and baseline else ({}, "")
    terms = []
    if score and (layout.baseline or not all(column.is_words for column in gained.values())):
        figures.insert(figures.index(score.name) + 1, GAIN)
        terms.append(on_gain)
    terms += notes.terms(choice.parts.values(), figures, details)
    terms += notes.on_unranked(rows, [name for name in figures if name in COST_HEADINGS and not settings])
    if details and not settings and COST_HEADINGS.keys() & figures:
        terms.append(
            f"The lowest cost is best{', and times within 10% are within the noise' * ('seconds' in figures)}."
        )

    one_scale = len(choice.scales) == 1 and pd.notna(choice.scales[0])
    caption = layout.caption or ("Results at ×{scale}: {subject}" if one_scale else "Results: {subject}")
    costs = {scale: _costs(choice, scale) for scale in choice.scales}
    # A test set or scale may lack the baseline.
    slots = [
        slot for slot in _slots(choice, figures) if layout.baseline or slot not in gained or not gained[slot].is_words
    ]
    columns = _naming_columns(choice, settings, rows)
    for slot in slots:
        part = costs[slot.scale] if slot.test_set is None else choice.parts[slot.test_set]
        # A cheaper setting is no achievement.
        ranked = slot.name in metrics or not settings
        methods = choice.methods(part, slot.scale)
        run = None if slot.test_set is None else choice.source.by_test_set()[slot.test_set]
        column = gained.get(slot) or measured(
            part, slot.scale, slot.name, methods, marked=ranked, details=details, run=run
        )
        columns.append(_placed(column, slot, choice, caption))

    subject = "; ".join(notes.subject(part.record, layout.labels) for part in choice.parts.values())
    scales = ", ×".join(str(scale) for scale in choice.scales if pd.notna(scale))
    title = caption.replace("{scale}", scales).replace("{subject}", subject)
    table = Table(title, columns, list(_notes(choice, marked, figures, score, details)), layout.name, terms=terms)
    return table if settings else _with_published(table, slots, choice, layout_of(results.record).published)


def study_tables(results: Results) -> list[Table]:
    return [study_table(results, choice) for choice in choices(results)]
