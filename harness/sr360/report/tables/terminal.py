"""A table in the terminal."""

import re
from dataclasses import replace

import rich.box
import rich.table
from rich.text import Text

from sr360.console import printable, terminal
from sr360.report.tables.table import CLOSE, LETTERS, TICK, TIES, Cell, Column, Table

ROOMY_COLUMNS = 110
FEW_COLUMNS = 4
RAISED = LETTERS | dict(zip("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹", strict=True))
STYLES = {"best": "bold", "second": "underline"}


def _raised(mark: str) -> str:
    if mark and terminal().options.ascii_only:
        return f"^{mark} "
    return "".join(RAISED.get(letter, letter) for letter in mark)


def _text(text: str) -> str:
    return printable(text.replace(CLOSE, "~").replace("±", "+-") if terminal().options.ascii_only else text)


def _cell(cell: Cell) -> Text:
    text = str(cell.plain) if cell.text == TICK and terminal().options.ascii_only else cell.text
    after = _text(TIES.get(cell.place, "") + f" ±{cell.margin_text}" * bool(cell.margin_text))
    return Text.assemble((printable(text) + _raised(cell.mark), STYLES.get(cell.rank, "")), (after, "dim"))


def _in_line(column: Column, least: int) -> list[Text]:
    """Its figures end in one line, whatever follows them."""
    texts = list(map(_cell, column.cells))
    tail = max((len(text) - len(cell.text) for text, cell in zip(texts, column.cells, strict=True)), default=0)
    width = max([least - tail, *(len(cell.text) for cell in column.cells)])
    return [
        Text.assemble(" " * (width - len(cell.text)), text, justify="left")
        for text, cell in zip(texts, column.cells, strict=True)
    ]


def _narrowed(table: Table) -> Table:
    """To fit 80 columns, all but small tables lose their intervals, and crowded ones the MACs beside FLOPs."""
    if len(table.columns) <= FEW_COLUMNS:
        return table
    crowded = len(table.columns) > 10 and any(column.key == "gflops" for column in table.columns)
    kept = (column for column in table.columns if column.key != "gmacs" or not crowded)
    columns = [replace(column, cells=[replace(cell, margin_text="") for cell in column.cells]) for column in kept]
    seeds = any(cell.seeds for column in table.columns for cell in column.cells)  # then a note speaks of ±
    return replace(table, columns=columns, terms=[*table.terms, *["Only the files have room for ±."] * seeds])


def _grid(table: Table, gap: int) -> rich.table.Table:
    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 0, 0, gap))
    texts = []
    for column in table.columns:
        if column.is_words:
            grid.add_column(Text(printable(column.full_heading)), overflow="fold")
            texts.append(list(map(_cell, column.cells)))
            continue
        # Headings wrap, so that the figures stay whole.
        words = re.findall(r"[^ -]+-?", column.full_heading)
        texts.append(_in_line(column, max(map(len, words), default=0)))
        width = max(map(len, texts[-1]))
        grid.add_column(Text(printable("\n".join(words))), justify="right", no_wrap=True, min_width=width)
    lines = zip(*texts, strict=True)
    for heading, rows in table.sections:
        if heading:
            grid.add_row(Text(heading, "italic"))
        for _ in rows:
            grid.add_row(*next(lines))
    return grid


def show(table: Table) -> None:
    console = terminal()
    gap = 1 if console.width >= ROOMY_COLUMNS else 0
    table = table if gap else _narrowed(table)
    console.print(f"\n{printable(table.title)}", style="bold")
    # About 16 letters for the names, and 8 for a figure, or more with intervals.
    room = 8 + gap + max(len(cell.margin_text) for column in table.columns for cell in (Cell(""), *column.cells))
    for number, panel in enumerate(table.panels((console.width - 16) // room)):
        console.line(bool(number))
        console.print(_grid(panel, gap))
    for line in table.footnotes:
        texts = (f"{_raised(note.mark)} " * bool(note.mark) + _text(note.text) for note in line)
        console.print("  " * bool(line[0].mark) + " ".join(texts), style="dim", soft_wrap=True)
