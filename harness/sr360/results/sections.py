"""What a built-in study adds to its results: a section of run.json, and pages and figures of its own.

Only the report.py of a built-in study is ever loaded. A results folder names no code.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

from sr360.plugins.studies import builtin_studies, study_module
from sr360.results.record import Record

if TYPE_CHECKING:
    from sr360.results.files import Results


class StudyReport(Protocol):
    """A study's report.py."""

    SECTION: str  # its key in run.json

    def groups(self, section: Any) -> list[str]:
        """Those that the section lists. It raises ValueError if the section is not valid."""

    def merged(self, sections: list[Any]) -> Mapping[str, Any]:
        """From those of two runs, of which one may have none."""

    def layout(self, results: "Results") -> dict[str, Any]:
        """For results that bring none of their own: those of format 1, and merged ones."""

    def draw(self, results: "Results", folder: Path) -> tuple[dict[str, str], dict[str, str]]:
        """Returns the captions of its figures by name, and the titles of its pages by file."""


def study_reports(record: Record) -> list[StudyReport]:
    """Of the studies whose sections the record has."""
    if record.keys() <= Record.__annotations__.keys():
        return []
    names = (name for name, folder in builtin_studies().items() if (folder / "report.py").exists())
    reports = (cast(StudyReport, study_module(name, "report")) for name in names)
    return [report for report in reports if report.SECTION in record]
