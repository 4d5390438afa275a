"""`harness run`: every variant on the test images, one at a time so that each is timed alone."""

from functools import partial
from pathlib import Path
from statistics import mode

from sr360.console import say
from sr360.data.dataset import Dataset
from sr360.data.degrade import make_inputs, require_inputs
from sr360.data.panorama import Panorama
from sr360.errors import InputError
from sr360.pipeline.evaluation import evaluate
from sr360.pipeline.experiment import Experiment
from sr360.pipeline.outcome import Outcome
from sr360.pipeline.record import dataset_record, results_of
from sr360.pipeline.scoring import score_outputs
from sr360.pipeline.weight_choice import choose_weights, missing_weights_advice
from sr360.pipeline.weights import checked_for_leaks
from sr360.plugins.code import plugin_files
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


def _refuse_reachable_references(experiment: Experiment, test: list[Panorama]) -> None:
    references = {image.path.resolve() for image in test}
    for folder in {variant.method.folder for variant in experiment.variants}:
        if references.intersection(path.resolve() for path in plugin_files(folder)):
            raise InputError(f"The test images lie inside {folder}, all of which that method is given. Move them out.")


def _run_scale(
    experiment: Experiment, dataset: Dataset, test: list[Panorama], outcomes: list[Outcome]
) -> tuple[int, int]:
    """Fills in the outcomes of one scale. Returns the size at which costs were measured, which is the commonest."""
    scale = outcomes[0].variant.scale
    paths = make_inputs(test, scale, experiment.protocol, experiment.store)
    inputs = {image.name: path for image, path in zip(test, paths, strict=True)}
    size = mode(image.trimmed_size(scale) for image in test)
    timeable = [image.name for image in test if image.trimmed_size(scale) == size]
    finished = []
    for outcome in outcomes:
        work = partial(evaluate, experiment, outcome.variant, outcome.weights, inputs, timeable)
        outcome.attempt(experiment, work, missing_weights_advice(experiment, outcome.variant, dataset))
        if outcome.evaluation:
            finished.append((outcome, outcome.evaluation.outputs))
    scores = score_outputs(test, [outputs for _, outputs in finished], scale, experiment.protocol, experiment.store)
    for (outcome, _), by_image in zip(finished, scores, strict=True):
        outcome.scores = by_image
    return size


def run_benchmark(experiment: Experiment) -> tuple[Results, dict[str, Path]]:
    dataset = experiment.open_dataset()
    test = dataset.images("test")[: experiment.limit]
    scales = list(dict.fromkeys(variant.scale for variant in experiment.variants))
    for scale in scales:
        require_inputs(test, scale, experiment.protocol)
    _refuse_reachable_references(experiment, test)
    outcomes = [Outcome(*pair) for pair in checked_for_leaks(choose_weights(experiment, dataset), test)]

    say(f"Running on {len(test)} test images of {dataset.name}: {experiment.venue}.")
    sizes = {
        f"x{scale}": _run_scale(experiment, dataset, test, [each for each in outcomes if each.variant.scale == scale])
        for scale in scales
    }
    results = results_of(experiment, outcomes, dataset=dataset_record(dataset, test, scales), cost_sizes=sizes)
    return results, attachments(outcomes)
