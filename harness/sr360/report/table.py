"""A table as plain text cells, and its forms in Markdown and in the terminal."""

import re
from dataclasses import dataclass

import rich.box
import rich.table
from rich.text import Text

from sr360.console import printable, terminal

ROOMY_COLUMNS = 100


@dataclass(frozen=True)
class Table:
    """The first column holds names, and the others figures."""

    title: str
    headings: list[str]
    rows: list[list[str]]
    notes: list[str]


def _markdown_text(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", " ".join(text.split()))


def as_markdown(table: Table) -> str:
    headings, *rows = ([_markdown_text(cell) for cell in row] for row in (table.headings, *table.rows))
    alignments = [":--", *["--:"] * (len(headings) - 1)]
    lines = [f"| {' | '.join(row)} |" for row in (headings, alignments, *rows)]
    notes = [f"- {_markdown_text(note)}" for note in table.notes]
    return "\n".join([f"**{_markdown_text(table.title)}**", "", *lines, "", *notes, ""])


def show(table: Table) -> None:
    console = terminal()
    gap = 1 if console.width >= ROOMY_COLUMNS else 0
    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 0, 0, gap))
    name, *figures = table.headings
    grid.add_column(name, overflow="fold")
    for index, heading in enumerate(figures, start=1):
        # Headings wrap, so that the figures fit 80 columns whole.
        words = re.findall(r"[^ -]+-?", heading)
        width = max(map(len, [*words, *(row[index] for row in table.rows)]))
        grid.add_column("\n".join(words), justify="right", no_wrap=True, min_width=width)
    for row in table.rows:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    console.print(f"\n{printable(table.title)}", style="bold")
    console.print(grid)
    for note in table.notes:
        console.print(printable(note), style="dim", soft_wrap=True)
