"""`harness run`: every variant on the test images, one at a time so that each is timed alone."""

from functools import partial
from pathlib import Path
from statistics import mode

from sr360.console import map_with_progress, say
from sr360.data.dataset import Dataset
from sr360.data.degrade import make_inputs, require_inputs
from sr360.data.panorama import Panorama
from sr360.errors import InputError
from sr360.pipeline.evaluation import evaluate
from sr360.pipeline.experiment import Experiment
from sr360.pipeline.outcome import Outcome, attachments
from sr360.pipeline.record import dataset_record, results_of
from sr360.pipeline.scoring import Scorer
from sr360.pipeline.weight_choice import choose_weights, missing_weights_advice
from sr360.pipeline.weights import checked_for_leaks
from sr360.plugins.code import plugin_files
from sr360.report.pictures import REFERENCE, picture_place
from sr360.report.results import Results


def _refuse_reachable_references(outcomes: list[Outcome], images: list[Panorama]) -> None:
    references = {image.path.resolve() for image in images}
    for folder in {outcome.variant.method.folder for outcome in outcomes}:
        if references.intersection(path.resolve() for path in plugin_files(folder)):
            raise InputError(f"The test images lie inside {folder}, all of which that method is given. Move them out.")


def _cost_size(images: list[Panorama], scale: int) -> tuple[int, int]:
    return mode(image.trimmed_size(scale) for image in images)


def _run_scale(
    experiment: Experiment, dataset: Dataset, images: list[Panorama], outcomes: list[Outcome]
) -> dict[str, Path]:
    """Fills in the outcomes of one scale, and returns its references by their place in the results."""
    scale = outcomes[0].variant.scale
    paths = make_inputs(images, scale, experiment.protocol, experiment.store)
    inputs = {image.name: path for image, path in zip(images, paths, strict=True)}
    size = _cost_size(images, scale)
    timeable = [image.name for image in images if image.trimmed_size(scale) == size]
    for outcome in outcomes:
        work = partial(evaluate, experiment, outcome.variant, outcome.weights, inputs, timeable)
        outcome.attempt(experiment, work, partial(missing_weights_advice, experiment, outcome.variant, dataset))

    finished = [outcome for outcome in outcomes if outcome.evaluation]
    scorer = Scorer(scale, experiment.protocol, experiment.store)
    scored = map_with_progress(
        f"Scoring ×{scale}", lambda image: scorer(image, [each.outputs[image.name] for each in finished]), images
    )
    for index, outcome in enumerate(finished):
        outcome.assessments = {image.name: each.assessments[index] for image, each in zip(images, scored, strict=True)}
    return {
        picture_place(REFERENCE, scale, image.name): each.reference for image, each in zip(images, scored, strict=True)
    }


def measure(
    experiment: Experiment, dataset: Dataset, split: str, outcomes: list[Outcome]
) -> tuple[Results, dict[str, Path]]:
    """Runs and scores networks whose weights are chosen."""
    images = dataset.images(split)[: experiment.limit]
    scales = list(dict.fromkeys(outcome.variant.scale for outcome in outcomes))
    for scale in scales:
        require_inputs(images, scale, experiment.protocol)
    _refuse_reachable_references(outcomes, images)
    checked = checked_for_leaks([(outcome.variant, outcome.weights) for outcome in outcomes], images)
    for outcome, (_, weights) in zip(outcomes, checked, strict=True):
        outcome.weights = weights

    say(f"Running on {len(images)} {split} images of {dataset.name}: {experiment.venue}.")
    files: dict[str, Path] = {}
    for scale in scales:
        files |= _run_scale(experiment, dataset, images, [each for each in outcomes if each.variant.scale == scale])
    sizes = {scale: _cost_size(images, scale) for scale in scales}
    described = dataset_record(experiment.dataset, dataset, split, images, scales)
    return results_of(experiment, outcomes, sizes, dataset=described), files | attachments(outcomes)


def run_benchmark(experiment: Experiment) -> tuple[Results, dict[str, Path]]:
    dataset = experiment.open_dataset()
    dataset.images("test")  # refused before any released weights are downloaded
    outcomes = [Outcome(*pair) for pair in choose_weights(experiment, dataset.splits.get("train", []))]
    return measure(experiment, dataset, "test", outcomes)
