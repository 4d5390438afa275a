from pathlib import Path
from typing import Annotated

import typer

from sr360.cli import options
from sr360.cli.output import deliver


def score(
    context: typer.Context,
    sr_dir: Annotated[Path, typer.Argument(metavar="SR_DIR", help="The enlarged panoramas.")],
    hr_dir: Annotated[Path, typer.Argument(metavar="HR_DIR", help="Their references.")],
    protocol: options.Protocol = "paper",
    made_at: Annotated[
        int | None, typer.Option("--scale", min=2, help="The scale that they were enlarged by, for merging with a run.")
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What to call the method. By default, SR_DIR's path names it.")
    ] = None,
    out: options.Out = None,
) -> None:
    """Score anyone's outputs against their references, paired by name."""
    from sr360.metrics.protocols import find_protocol
    from sr360.study.folder_scores import score_folders

    chosen = find_protocol(protocol)
    deliver(
        lambda: score_folders(sr_dir, hr_dir, chosen, context.obj, made_at, label=label),
        out,
        "score",
        reading=[sr_dir, hr_dir],
    )
