from pathlib import Path
from typing import Annotated

import typer

from sr360.cli import options


def train(
    context: typer.Context,
    methods: options.Methods = "all",
    scale: options.Scale = "4",
    dataset: options.Dataset = "demo",
    source: options.Sources = None,
    preset: options.Preset = "lite",
    protocol: options.Protocol = "paper",
    runtime: options.Runtime = options.RuntimeName.AUTO,
    device: options.Device = options.DeviceName.AUTO,
    timeout: options.Timeout = None,
    memory_gb: options.Memory = None,
    steps: options.Steps = None,
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**32 - 1, help="For the first weights and the data's order. By default 0.")
    ] = None,
    training_precision: Annotated[
        options.PrecisionName | None, typer.Option("--precision", help="16 bits train with mixed precision.")
    ] = None,
    settings: options.Settings = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Train from the start. An earlier training is kept.")] = False,
    resume: Annotated[
        str | None, typer.Option(metavar="NAME", help="Go on from this training, though the method has changed since.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also copy the weights to DIR/<method>/weights/.")
    ] = None,
) -> None:
    """Train methods. The same command resumes an interrupted run."""
    experiment = options.experiment_from(context)
    from sr360.study.training.running import train_all

    raise typer.Exit(0 if train_all(experiment, out, resume) else 1)
