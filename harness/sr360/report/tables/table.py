"""A table of plain text, before it takes any form."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

BLANK = "–"
TIES = {"tied best": "=1", "tied second": "=2"}
# The letters that mark trainings, with their raised forms. Unicode has none for q.
LETTERS = dict(zip("abcdefghijklmnoprstuvwxyz", "ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ", strict=True))
INTERVALS = "± is half of the 95% interval."
MARKS = (
    "Bold is best and underlined second best. =1 and =2 share that place within the noise, which for scores is judged "
    "by paired t-tests at 5% with Holm's correction."
)


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | None = None  # what sorting and CSV files use
    margin: float | None = None
    margin_text: str = ""
    place: str = ""  # best, second, or one of TIES
    mark: str = ""  # the LETTERS of the notes that explain it


class Note(NamedTuple):
    text: str
    mark: str = ""


@dataclass(frozen=True)
class Column:
    key: str
    heading: str
    cells: list[Cell]
    group: str = ""  # a heading above several columns

    @classmethod
    def of_words(cls, key: str, heading: str, texts: list[str]) -> "Column":
        return cls(key, heading, [Cell(text) for text in texts])

    def with_marks(self, marks: Iterable[str]) -> "Column":
        return replace(self, cells=[replace(cell, mark=mark) for cell, mark in zip(self.cells, marks, strict=True)])

    @property
    def full_heading(self) -> str:
        return f"{self.group} {self.heading}".strip()

    @property
    def is_words(self) -> bool:
        return all(cell.value is None for cell in self.cells)


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[Column]
    notes: Sequence[str | Note] = ()

    @property
    def remarks(self) -> list[Note]:
        return [Note(note) if isinstance(note, str) else note for note in self.notes]

    @property
    def footnotes(self) -> list[Note]:
        """The notes, and what explains the intervals and marks that its cells have."""
        cells = [cell for column in self.columns for cell in column.cells]
        legend = {INTERVALS: any(cell.margin_text for cell in cells), MARKS: any(cell.place for cell in cells)}
        return [*self.remarks, *(Note(text) for text, needed in legend.items() if needed)]

    @property
    def rows(self) -> list[tuple[Cell, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))
