"""How a command that makes results begins and ends."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

from sr360.console import say

if TYPE_CHECKING:
    from sr360.report.results import Results


def deliver(make: Callable[[], tuple["Results", Mapping[str, Path]]], out: Path | None, kind: str) -> NoReturn:
    """Checks the folder before any work, then writes the results there and prints their tables."""
    from sr360.report.folder import check_folder, new_folder, publish
    from sr360.report.summary import summary_tables
    from sr360.report.table import show

    if out:
        check_folder(out)
    results, attachments = make()
    for table in summary_tables(results):
        show(table)
    folder = out or new_folder(kind)
    publish(results, attachments, folder)
    say(f"\nWritten to {folder}: open report.html there.")
    raise typer.Exit(0 if results.complete else 1)
