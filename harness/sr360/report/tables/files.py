"""Writes a table as CSV, Markdown and LaTeX."""

from pathlib import Path
from typing import Any

import pandas as pd

from sr360.files import write_text
from sr360.report.tables.latex import as_latex
from sr360.report.tables.markdown import as_markdown
from sr360.report.tables.table import Table
from sr360.results.files import write_csv


def as_frame(table: Table) -> pd.DataFrame:
    """Figures are unrounded, with their intervals and places in columns of their own."""
    columns: dict[str, list[Any]] = {}
    for column in table.columns:
        columns[column.key] = [cell.text if column.is_words else cell.value for cell in column.cells]
        if any(cell.margin is not None for cell in column.cells):
            columns[f"{column.key}_ci"] = [cell.margin for cell in column.cells]
        if any(cell.place for cell in column.cells):
            columns[f"{column.key}_place"] = [cell.place for cell in column.cells]
    return pd.DataFrame(columns)


def write_for_reading(stem: Path, *tables: Table) -> None:
    write_text(stem.with_suffix(".md"), "\n".join(map(as_markdown, tables)))
    write_text(stem.with_suffix(".tex"), as_latex(*tables))


def write_table(stem: Path, table: Table) -> None:
    write_for_reading(stem, table)
    write_csv(stem.with_suffix(".csv"), as_frame(table))
