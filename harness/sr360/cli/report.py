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
    from sr360.results.files import Results
    from sr360.results.merge import merge

    runs = {folder: Results.load(folder) for folder in folders}
    among = out is not None and out.resolve() in {folder.resolve() for folder in runs}
    if among and len(runs) > 1:
        raise InputError(f"--out {out} would replace a run while it is read. Name another folder.")
    redrawing = len(runs) == 1 and (among or not out)
    target, framing = folders[0] if redrawing else out, options.framing(image, crop)
    deliver(lambda: merge(runs), target, "merged", framing, judged=False, reading=folders, redrawing=redrawing)
