"""The tables of any run: its figures at each scale, and the paired tests between its methods."""

from typing import Any

import pandas as pd

from sr360.report.tables import notes
from sr360.report.tables.columns import HEADINGS, labels, measured
from sr360.report.tables.table import Cell, Column, Table
from sr360.report.tables.trainings import marked
from sr360.results.files import METRICS, Results, at_scale
from sr360.results.statistics import Estimate, all_leads, grids


def title(results: Results, scale: Any) -> str:
    return notes.subject(results.record) if pd.isna(scale) else f"×{scale}: {notes.subject(results.record)}"


def summary_table(results: Results, scale: Any) -> Table:
    rows, scored = marked(results, results.rows(scale)), "dataset" in results.record
    timed = "machine" in results.record and not pd.isna(scale)
    figures = [
        measured(results, scale, name, list(rows["method"]), marked=name in METRICS)
        for name in HEADINGS
        if (scored if name in METRICS else timed)
    ]
    remarks = [
        *(notes.on_scores(results, rows) if scored else ()),
        *notes.on_costs(results, rows),
        *notes.on_rows(results, rows),
    ]
    return Table(title(results, scale), [labels(rows), *figures], remarks)


def summary_tables(results: Results) -> list[Table]:
    return [summary_table(results, scale) for scale in results.scales]


def lead_cell(lead: Estimate, metric: str = "ws_psnr") -> Cell:
    digits = 3 if metric.endswith("psnr") else 4
    if pd.isna(lead.margin):
        return Cell(f"{lead.mean:+.{digits}f}", lead.mean)
    return Cell(f"{lead.mean:+.{digits}f}", lead.mean, lead.margin, f"{lead.margin:.{digits}f}")


def p_cell(lead: Estimate) -> Cell:
    return Cell("<0.001" if lead.p < 0.001 else f"{lead.p:.3f}", lead.p)


def pairs_table(results: Results) -> Table:
    """A row for each scale, score and pair of methods."""
    tests = [
        (scale, metric, [results.rows(scale).set_index("method")["label"][method] for method in pair], lead)
        for scale in results.scales
        for metric in METRICS
        for pair, lead in all_leads(grids(at_scale(results.scores, scale), metric)).items()
    ]
    columns = [
        Column("scale", "Scale", [Cell("") if pd.isna(s) else Cell(f"×{s}", s) for s, *_ in tests]),
        Column.of_words("metric", "Score", [metric for _, metric, *_ in tests]),
        Column.of_words("ahead", "Ahead", [pair[0] for *_, pair, _ in tests]),
        Column.of_words("behind", "Behind", [pair[1] for *_, pair, _ in tests]),
        Column("lead", "Lead", [lead_cell(lead, metric) for _, metric, _, lead in tests]),
        Column("p", "p", [p_cell(lead) for *_, lead in tests]),
        Column.of_words("clear", "Beyond the noise", ["yes" if lead.above_zero else "no" for *_, lead in tests]),
    ]
    remark = "p has Holm's correction for the pairs of one scale and score. The 95% intervals have none."
    return Table("Paired tests", columns, [remark])
