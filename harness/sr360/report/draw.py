"""Writes a results folder's tables, figures and web pages."""

from pathlib import Path

from sr360.files import write_text
from sr360.report.claims.page import claim_tables, introduction
from sr360.report.figures.plan import draw_figures
from sr360.report.tables.files import as_frame, write_for_reading, write_table
from sr360.report.tables.markdown import as_markdown, as_paragraphs
from sr360.report.tables.paper import paper_tables
from sr360.report.tables.summary import pairs_table, summary_tables
from sr360.report.tables.table import Table
from sr360.report.web import published_page, report_page
from sr360.results.files import Results, write_csv


def _write_claims(results: Results, folder: Path) -> None:
    tables, paragraphs = claim_tables(results), introduction(results)
    for name, table in tables.items():
        write_csv(folder / "tables" / f"published-{name}.csv", as_frame(table))
    text = [as_paragraphs(paragraphs), *map(as_markdown, tables.values())]
    write_text(folder / "tables" / "published.md", "\n".join(["# Published and measured\n", *text]))
    write_text(folder / "published.html", published_page(paragraphs, list(tables.values())))


def shown_tables(results: Results) -> list[Table]:
    return list(paper_tables(results).values()) or summary_tables(results)


def draw_report(results: Results, folder: Path) -> None:
    files = results.files
    summaries, from_paper, pairs = summary_tables(results), paper_tables(results), pairs_table(results)
    if summaries:
        write_for_reading(folder / "tables" / "summary", *summaries)
    if pairs.rows:
        write_csv(folder / "tables" / "pairs.csv", as_frame(pairs))
    for name, table in from_paper.items():
        write_table(folder / "tables" / name, table)
    if has_claims := "claims" in results.record.get("paper", {}).get("parts", []):
        _write_claims(results, folder)
    figures = dict(draw_figures(results, files, folder / "figures"))
    tables = [*from_paper.values(), *summaries]
    write_text(folder / "report.html", report_page(results, files, tables, pairs, figures, has_claims))
