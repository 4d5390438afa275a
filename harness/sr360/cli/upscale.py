from pathlib import Path
from typing import Annotated

import typer

from sr360.cli import options


def upscale(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Whole equirectangular panoramas.")],
    method: Annotated[
        str, typer.Option("--method", "--methods", metavar="NAME", help="A name or a folder.")
    ] = "oda_srn",
    scale: options.Scale = "4",
    preset: options.Preset = "lite",
    weights: options.Weights = None,
    settings: options.Settings = None,
    seed: options.Seed = None,
    runtime: options.Runtime = options.RuntimeName.AUTO,
    device: options.Device = options.DeviceName.AUTO,
    timeout: options.Timeout = None,
    memory_gb: options.Memory = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write. By default beside each file.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace outputs that exist.")] = False,
) -> None:
    """Enlarge your own panoramas with one method, to NAME_x4.jpg and the like."""
    from sr360.tools.upscale import upscale_files

    raise typer.Exit(0 if upscale_files(options.experiment_from(context, methods=method), files, out, overwrite) else 1)
