"""Writes a results folder's tables, figures and web page."""

import shlex
from pathlib import Path

import jinja2

from sr360.files import write_text
from sr360.report.cost_plot import plot_costs, plottable
from sr360.report.results import Results
from sr360.report.summary import by_scale, subject, summary_tables
from sr360.report.table import as_markdown


def draw_report(results: Results, folder: Path) -> None:
    tables = summary_tables(results)
    write_text(folder / "tables" / "summary.md", "\n".join(map(as_markdown, tables)))
    figures = []
    for table, (scale, rows, _) in zip(tables, by_scale(results), strict=True):
        if len(plottable(rows)):
            stem = f"figures/quality-cost-x{scale}"
            plot_costs(rows, table.title, folder / stem)
            figures.append(f"{stem}.png")
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "page"), autoescape=True, trim_blocks=True
    )
    page = pages.get_template("report.html.jinja").render(
        subject=subject(results.record), command=shlex.join(results.record["command"]), tables=tables, figures=figures
    )
    write_text(folder / "report.html", page)
