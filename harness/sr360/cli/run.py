from typing import Annotated

import typer

from sr360.cli import options
from sr360.cli.output import deliver


def run(
    context: typer.Context,
    methods: options.Methods = "all",
    scale: options.Scale = "4",
    dataset: options.Dataset = "demo",
    source: options.Sources = None,
    preset: options.Preset = "lite",
    protocol: options.Protocol = "paper",
    weights: options.Weights = None,
    settings: options.Settings = None,
    runtime: options.Runtime = options.RuntimeName.AUTO,
    device: options.Device = options.DeviceName.AUTO,
    precision: options.Precision = options.PrecisionName.FLOAT32,
    timeout: options.Timeout = None,
    memory_gb: options.Memory = None,
    limit: options.Limit = None,
    retime: Annotated[bool, typer.Option("--retime", help="Measure the costs again, though they are stored.")] = False,
    out: options.Out = None,
) -> None:
    """Run the benchmark: enlarge the test images, score them, and write tables and plots."""
    experiment = options.experiment_from(context)
    from sr360.pipeline.benchmark import run_benchmark

    deliver(lambda: run_benchmark(experiment), out, "run")
