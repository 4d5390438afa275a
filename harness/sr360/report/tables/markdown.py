"""A table in Markdown."""

import re

from sr360.report.tables.table import TIES, Cell, Table

FORMS = {"best": "**{}**", "second": "<ins>{}</ins>"} | {tie: f"{{}}<sup>{sign}</sup>" for tie, sign in TIES.items()}


def _text(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", " ".join(text.split()))


def _raised(mark: str) -> str:
    return f"<sup>{mark}</sup>" if mark else ""


def _cell(cell: Cell) -> str:
    text = FORMS.get(cell.place, "{}").format(_text(cell.text)) + _raised(cell.mark)
    return text + (f" ±{cell.margin_text}" if cell.margin_text else "")


def as_markdown(table: Table) -> str:
    headings = [_text(column.full_heading) for column in table.columns]
    alignments = [":--" if column.is_words else "--:" for column in table.columns]
    lines = [f"| {' | '.join(row)} |" for row in (headings, alignments, *(map(_cell, row) for row in table.rows))]
    notes = [f"- {_raised(note.mark)}{_text(note.text)}" for note in table.footnotes]
    return "\n".join([f"**{_text(table.title)}**", "", *lines, "", *notes, ""])


def as_paragraphs(texts: list[str]) -> str:
    return "\n".join(f"{_text(text)}\n" for text in texts)
