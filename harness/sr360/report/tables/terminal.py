"""A table in the terminal. It leaves the intervals out, so as to fit 80 columns."""

import re

import rich.box
import rich.table
from rich.text import Text

from sr360.console import printable, terminal
from sr360.report.tables.table import LETTERS, Table

ROOMY_COLUMNS = 100
STYLES = {"best": "bold", "second": "underline"}


def _raised(mark: str) -> str:
    if mark and terminal().options.ascii_only:
        return f"^{mark} "
    return "".join(LETTERS.get(letter, letter) for letter in mark)


def show(table: Table) -> None:
    console = terminal()
    gap = 1 if console.width >= ROOMY_COLUMNS else 0
    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 0, 0, gap))
    for column in table.columns:
        if column.is_words:
            grid.add_column(Text(printable(column.heading)), overflow="fold")
            continue
        # Headings wrap, so that the figures stay whole.
        words = re.findall(r"[^ -]+-?", column.full_heading)
        width = max(map(len, [*words, *(cell.text for cell in column.cells)]))
        grid.add_column(Text(printable("\n".join(words))), justify="right", no_wrap=True, min_width=width)
    for row in table.rows:
        grid.add_row(*(Text(printable(cell.text) + _raised(cell.mark), STYLES.get(cell.place, "")) for cell in row))
    console.print(f"\n{printable(table.title)}", style="bold")
    console.print(grid)
    for note in table.remarks:
        console.print(_raised(note.mark) + printable(note.text), style="dim", soft_wrap=True)
