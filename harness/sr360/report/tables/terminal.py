"""A table in the terminal. It leaves the intervals out, so as to fit 80 columns."""

import re

import rich.box
import rich.table
from rich.text import Text

from sr360.console import printable, terminal
from sr360.report.tables.table import LETTERS, TICK, Cell, Table

ROOMY_COLUMNS = 100
RAISED = LETTERS | dict(zip("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹", strict=True))
STYLES = {"best": "bold", "second": "underline"}


def _raised(mark: str) -> str:
    if mark and terminal().options.ascii_only:
        return f"^{mark} "
    return "".join(RAISED.get(letter, letter) for letter in mark)


def _cell(cell: Cell) -> Text:
    text = str(cell.plain) if cell.text == TICK and terminal().options.ascii_only else cell.text
    return Text(printable(text) + _raised(cell.mark), STYLES.get(cell.place, ""))


def _grid(table: Table, gap: int) -> rich.table.Table:
    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 0, 0, gap))
    for column in table.columns:
        if column.is_words:
            grid.add_column(Text(printable(column.full_heading)), overflow="fold")
            continue
        # Headings wrap, so that the figures stay whole.
        words = re.findall(r"[^ -]+-?", column.full_heading)
        width = max(map(len, [*words, *(cell.text for cell in column.cells)]))
        grid.add_column(Text(printable("\n".join(words))), justify="right", no_wrap=True, min_width=width)
    for heading, rows in table.sections:
        if heading:
            grid.add_row(Text(heading, "italic"))
        for row in rows:
            grid.add_row(*map(_cell, row))
    return grid


def show(table: Table) -> None:
    console = terminal()
    gap = 1 if console.width >= ROOMY_COLUMNS else 0
    console.print(f"\n{printable(table.title)}", style="bold")
    # About 16 letters for the names, and 8 for a figure.
    for number, panel in enumerate(table.panels((console.width - 16) // (8 + gap))):
        console.line(bool(number))
        console.print(_grid(panel, gap))
    for note in table.remarks:
        console.print(_raised(note.mark) + printable(note.text), style="dim", soft_wrap=True)
