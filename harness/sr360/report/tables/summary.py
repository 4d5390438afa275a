"""The tables of any run: its figures at each scale, and the paired tests between its methods."""

from dataclasses import replace
from typing import Any

import pandas as pd

from sr360.report.tables import notes
from sr360.report.tables.columns import COST_HEADINGS, gains, lead_cell, measured, p_cell, usual_baseline
from sr360.report.tables.rows import marked
from sr360.report.tables.table import Cell, Column, Table
from sr360.report.tables.weights import on_weights
from sr360.results.files import Results
from sr360.results.statistics import all_leads


def title(results: Results, scale: Any) -> str:
    return notes.subject(results.record) if pd.isna(scale) else f"×{scale}: {notes.subject(results.record)}"


def summary_table(results: Results, scale: Any) -> Table:
    rows, scored = marked(results, results.rows(scale)), "dataset" in results.record
    timed = "machine" in results.record and not pd.isna(scale)
    methods, details = list(rows["method"]), notes.wants_details(results.record)
    shown = [*(results.shown_metrics if scored else ()), *(COST_HEADINGS if timed else ())]
    figures = [
        measured(results, scale, name, methods, marked=name not in COST_HEADINGS, details=details) for name in shown
    ]
    score, terms = next(iter(results.shown_metrics.values())), []
    baseline = usual_baseline(results)
    if not (gain := gains(results, scale, score, methods, dict.fromkeys(methods, baseline))).is_words:
        figures.insert(1, gain)
        terms.append(notes.on_gain(score, str(rows.set_index("method").at[baseline, "label"])))
    terms += notes.terms([replace(results, summary=rows)], shown, details)
    remarks = [
        *(notes.on_separation(results, scale, score) if scored else ()),
        *(notes.on_scores(results, rows, details) if scored else ()),
        *on_weights(results, rows, details),
        *notes.on_rows(results, rows),
        *notes.on_costs(results, rows, COST_HEADINGS, details),
    ]
    texts = [str(row.label) + (f" ({row.status})" if row.status != "ok" else "") for row in rows.itertuples()]
    labels = Column.of_words("method", "Method", texts).with_marks(rows["mark"])
    return Table(title(results, scale), [labels, *figures], remarks, terms=terms)


def summary_tables(results: Results) -> list[Table]:
    tables = (summary_table(part, scale) for part in results.by_test_set().values() for scale in part.scales)
    return [replace(table, name=f"summary-{number}") for number, table in enumerate(tables, 1)]


def pairs_table(results: Results) -> Table:
    """A row for each test set, scale, score and pair of methods."""
    tests, sets = [], []
    for name, part in results.by_test_set().items():
        for scale in part.scales:
            labels = part.rows(scale).set_index("method")["label"].to_dict()
            for metric in part.shown_metrics.values():
                for pair, lead in all_leads(part.merits(scale, metric.name)).items():
                    tests.append((scale, metric, [labels[method] for method in pair], lead))
                    sets.append(name)
    columns = [
        Column("scale", "Scale", [Cell("") if pd.isna(s) else Cell(f"×{s}", s) for s, *_ in tests]),
        Column("metric", "Score", [Cell(metric.title, plain=metric.name) for _, metric, *_ in tests]),
        Column.of_words("ahead", "Ahead", [pair[0] for *_, pair, _ in tests]),
        Column.of_words("behind", "Behind", [pair[1] for *_, pair, _ in tests]),
        Column("lead", "Lead", [lead_cell(lead, metric) for _, metric, _, lead in tests]),
        Column("p", "p", [p_cell(lead) for *_, lead in tests]),
        Column.of_words("clear", "Beyond the noise", ["yes" if lead.above_zero else "no" for *_, lead in tests]),
    ]
    if "test_sets" in results.record:
        columns.append(Column.of_words("dataset", "Test set", sets))
    remark = "p has Holm's correction for the pairs of one scale and score. The 95% intervals have none."
    if not all(metric.higher_is_better for metric in results.shown_metrics.values()):
        remark += " Where lower is better, the lead is how much lower the score is."
    return Table("Paired tests", columns, [remark])
