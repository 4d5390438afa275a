from pathlib import Path
from typing import Annotated

import typer

from sr360.cli import options
from sr360.console import say
from sr360.errors import InputError, MethodError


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
        int, typer.Option(min=0, max=2**32 - 1, help="For the first weights and the order of the data.")
    ] = 0,
    precision: Annotated[options.Precision | None, typer.Option(help="16 bits train with mixed precision.")] = None,
    settings: options.Settings = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also copy the weights to DIR/<method>/weights/.")
    ] = None,
) -> None:
    """Train methods. The same command resumes an interrupted run."""
    from sr360.pipeline import training
    from sr360.worker.job import FINAL_WEIGHTS, team_place
    from sr360.worker.weights import read_record

    experiment = options.experiment_from(context)
    trainable = [variant for variant in experiment.variants if variant.method.trainable and not variant.method.command]
    if not trainable:
        raise InputError("None of these methods has anything to train.")
    images = experiment.open_dataset()
    say(f"Training on {len(images.images('train'))} images of {images.name}: {experiment.venue}.")
    complete = True
    for variant in trainable:
        try:
            if variant.unavailable:
                raise MethodError(variant.unavailable)
            weights = training.train(experiment, variant, images, seed) / FINAL_WEIGHTS
        except MethodError as error:
            say(f"{variant.title} was not trained. {error.with_log}", "red")
            complete = False
            continue
        if team_place()[0]:
            continue
        curves = weights.with_name("curves.png")
        if out:
            weights = training.export_weights(weights, variant, out, experiment.store)
        record = read_record(weights)
        quality = (
            f"kept step {record['chosen_step']}, with {record['val_ws_psnr']:.2f} dB on val"
            if record["val"]
            else "kept the last step, for want of val images"
        )
        say(f"{variant.title}: {quality}.\n  Weights: {weights}\n  Curves: {curves}")
    raise typer.Exit(0 if complete else 1)
