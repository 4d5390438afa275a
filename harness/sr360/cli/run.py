from typing import Annotated

import typer

from sr360.cli import options
from sr360.cli.output import deliver


def run(
    context: typer.Context,
    methods: options.Methods = "all",
    scale: options.Scale = "4",
    dataset: options.Dataset = "demo",
    split: Annotated[options.SplitName, typer.Option(help="Which of its images to score.")] = options.SplitName.TEST,
    source: options.Sources = None,
    preset: options.Preset = "lite",
    protocol: options.Protocol = "paper",
    weights: options.Weights = None,
    settings: options.Settings = None,
    seed: options.Seed = None,
    runtime: options.Runtime = options.RuntimeName.AUTO,
    device: options.Device = options.DeviceName.AUTO,
    precision: options.Precision = options.PrecisionName.FLOAT32,
    timeout: options.Timeout = None,
    memory_gb: options.Memory = None,
    limit: options.Limit = None,
    retime: Annotated[bool, typer.Option("--retime", help="Measure the costs again, though they are stored.")] = False,
    fresh: options.Fresh = False,
    out: options.Out = None,
) -> None:
    """Run the benchmark: enlarge the test images, score them, and write tables and plots."""
    experiment = options.experiment_from(context)
    from sr360.study.running import run_benchmark

    deliver(lambda: run_benchmark(experiment, split.value), out, "run", reading=options.files_read(experiment))
