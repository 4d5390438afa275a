from pathlib import Path
from typing import Annotated

import typer

from sr360.cli import options
from sr360.cli.output import deliver
from sr360.errors import InputError


def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Results folders.")],
    image: options.Image = None,
    crop: options.Crops = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="By default one run is redrawn in place, and a merge gets a new folder."),
    ] = None,
) -> None:
    """Redraw a run's tables, figures and pages from its files, or merge runs on the same images."""
    from sr360.report.merge import merge
    from sr360.report.results import Results

    if out and out.resolve() in {folder.resolve() for folder in folders} - {folders[0].resolve()}:
        raise InputError(f"--out {out} would replace a run while it is read. Name that run first, or another folder.")
    runs = {folder: Results.load(folder) for folder in folders}
    target = out or (folders[0] if len(runs) == 1 else None)
    deliver(lambda: merge(runs), target, "merged", options.framing(image, crop), judged=False)
