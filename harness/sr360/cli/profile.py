import re
from typing import Annotated

import typer

from sr360.cli import options
from sr360.cli.output import deliver
from sr360.errors import InputError


def profile(
    context: typer.Context,
    methods: options.Methods = "all",
    scale: options.Scale = "4",
    preset: options.Preset = "lite",
    size: Annotated[str, typer.Option(metavar="WxH", help="Of the output.")] = "2048x1024",
    settings: options.Settings = None,
    runtime: options.Runtime = options.RuntimeName.AUTO,
    device: options.Device = options.DeviceName.AUTO,
    precision: options.Precision = options.PrecisionName.FLOAT32,
    timeout: options.Timeout = None,
    memory_gb: options.Memory = None,
    out: options.Out = None,
) -> None:
    """Measure parameters, MACs, FLOPs, time and memory. Needs no weights or data."""
    sides = re.fullmatch(r"([1-9]\d*)[xX×]([1-9]\d*)", size.strip())
    if not sides:
        raise InputError(f"--size takes a width and a height, such as 2048x1024, not '{size}'.")
    experiment = options.experiment_from(context, retime=True)
    if any(variant.recipe_keys for variant in experiment.variants):
        raise InputError("--set training.* would do nothing: profile takes no weights.")
    from sr360.pipeline.profiling import run_profile

    deliver(lambda: run_profile(experiment, int(sides[1]), int(sides[2])), out, "profile")
