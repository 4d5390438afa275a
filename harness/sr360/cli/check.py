from typing import Annotated

import typer

from sr360.cli import options
from sr360.cli.findings import show_findings


def check(
    context: typer.Context,
    methods: Annotated[str, typer.Argument(metavar="NAME", help="A method's name or folder.")],
    scale: options.Scale = "4",
    preset: options.Preset = "lite",
    weights: options.Weights = None,
    settings: options.Settings = None,
    seed: options.Seed = None,
    runtime: options.Runtime = options.RuntimeName.AUTO,
    device: options.Device = options.DeviceName.AUTO,
) -> None:
    """Test a method's shape, range, NaNs, loss, determinism and weights."""
    from sr360.tools import check as checking

    experiment, passed = options.experiment_from(context, dataset="demo", fresh=True), True
    for variant, findings in checking.check(experiment):
        passed &= show_findings(f"{variant.title} ({experiment.venue})", findings)
    raise typer.Exit(0 if passed else 1)
