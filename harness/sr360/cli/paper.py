from typing import Annotated

import typer

from sr360.cli import options
from sr360.cli.output import deliver


def paper(
    context: typer.Context,
    only: Annotated[
        str | None, typer.Option(metavar="LIST", help="Of table1 to table4, figure1, figure5 to figure8, and claims.")
    ] = None,
    methods: options.Methods = "all",
    scale: options.Scale = "4,8",
    dataset: options.Dataset = "demo",
    source: options.Sources = None,
    preset: options.Preset = "lite",
    protocol: options.Protocol = "paper",
    steps: options.Steps = None,
    seeds: Annotated[int, typer.Option(min=1, max=100, metavar="N", help="Train each network N times.")] = 1,
    settings: options.Settings = None,
    runtime: options.Runtime = options.RuntimeName.AUTO,
    device: options.Device = options.DeviceName.AUTO,
    precision: options.Precision = options.PrecisionName.FLOAT32,
    timeout: options.Timeout = None,
    memory_gb: options.Memory = None,
    limit: options.Limit = None,
    image: options.Image = None,
    crop: options.Crops = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the jobs, with their time and disk.")] = False,
    fresh: options.Fresh = False,
    out: options.Out = None,
) -> None:
    """Train what is missing, then make the paper's tables and figures. The same command resumes."""
    from sr360.pipeline.paper.plan import chosen_parts, make_plan

    parts, framing = (
        chosen_parts([] if only is None else options.split_list(only, "--only")),
        options.framing(image, crop),
    )
    experiment = options.experiment_from(context)
    plan = make_plan(experiment, parts, seeds)
    if dry_run:
        from sr360.report.tables.terminal import show
        from sr360.study.estimate import estimate

        show(estimate(experiment, plan))
        return
    from sr360.pipeline.paper.run import run_paper

    deliver(lambda: run_paper(experiment, plan, framing), out, "paper", framing, reading=options.files_read(experiment))
