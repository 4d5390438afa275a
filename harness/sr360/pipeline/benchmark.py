"""`harness run`: every variant on the test images, one at a time so that each is timed alone."""

from functools import partial
from pathlib import Path

from sr360.console import say
from sr360.data.degrade import make_inputs, require_inputs
from sr360.errors import InputError
from sr360.pipeline.evaluation import evaluate
from sr360.pipeline.experiment import Experiment
from sr360.pipeline.outcome import Outcome
from sr360.pipeline.record import dataset_record, results_of
from sr360.pipeline.scoring import score_outputs
from sr360.pipeline.weights import checked_for_leaks, choose_weights, training_command
from sr360.report.results import Results


def attachments(outcomes: list[Outcome]) -> dict[str, Path]:
    """The files of the store that belong in the results folder, by their place there."""
    files: dict[str, Path] = {}
    for outcome in outcomes:
        name, scale = outcome.variant.method.name, outcome.variant.scale
        if outcome.evaluation:
            files |= {f"images/{name}/x{scale}/{image}.png": path for image, path in outcome.evaluation.outputs.items()}
        if outcome.log and outcome.log.exists():
            files[f"logs/{name}-x{scale}.log"] = outcome.log
    return files


def run_benchmark(experiment: Experiment) -> tuple[Results, dict[str, Path]]:
    dataset = experiment.open_dataset()
    test = dataset.images("test")[: experiment.limit]
    chosen = checked_for_leaks(choose_weights(experiment, dataset), test)
    for variant in experiment.variants:
        require_inputs(test, variant.scale, experiment.protocol)
    for folder in {variant.method.folder for variant in experiment.variants}:
        if any(image.path.resolve().is_relative_to(folder) for image in test):
            raise InputError(f"The test images lie inside {folder}, all of which that method is given. Move them out.")
    say(f"Running on {len(test)} test images of {dataset.name}: {experiment.venue}.")

    outcomes = [Outcome(variant, weights) for variant, weights in chosen]
    scales = list(dict.fromkeys(variant.scale for variant in experiment.variants))
    for scale in scales:
        paths = make_inputs(test, scale, experiment.protocol, experiment.store)
        inputs = {image.name: path for image, path in zip(test, paths, strict=True)}
        finished = []
        for outcome in (outcome for outcome in outcomes if outcome.variant.scale == scale):
            advice = f"No weights. Train them with: {training_command(experiment, outcome.variant, dataset)}"
            outcome.attempt(experiment, partial(evaluate, experiment, outcome.variant, outcome.weights, inputs), advice)
            if outcome.evaluation:
                finished.append((outcome, outcome.evaluation.outputs))
        scores = score_outputs(test, [outputs for _, outputs in finished], scale, experiment.protocol, experiment.store)
        for (outcome, _), by_image in zip(finished, scores, strict=True):
            outcome.scores = by_image
    return results_of(experiment, outcomes, dataset=dataset_record(dataset, test, scales)), attachments(outcomes)
