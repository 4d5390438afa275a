"""`harness run`: every variant on the test images."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mode

from sr360.console import map_with_progress, say
from sr360.data.dataset import Dataset
from sr360.data.degrade import make_inputs, require_inputs, tell_unused_inputs
from sr360.data.panorama import Panorama
from sr360.errors import InputError, MethodError
from sr360.pipeline.outcome import Outcome, attachments
from sr360.plugins.code import plugin_files
from sr360.results.files import Results
from sr360.results.pictures import REFERENCE, picture_place
from sr360.study.context import Experiment
from sr360.study.evaluation import Consumer, Evaluation, evaluate
from sr360.study.record import dataset_record, results_of
from sr360.study.scoring import Scored, Scorer
from sr360.study.weights.choice import choose_weights, missing_weights_advice
from sr360.study.weights.file import checked_for_leaks


def _refuse_reachable_references(outcomes: list[Outcome], images: list[Panorama]) -> None:
    references = {image.path.resolve() for image in images}
    for folder in {outcome.variant.method.folder for outcome in outcomes}:
        if references.intersection(path.resolve() for path in plugin_files(folder)):
            raise InputError(f"The test images lie inside {folder}, all of which that method is given. Move them out.")


def _cost_size(images: list[Panorama], scale: int) -> tuple[int, int]:
    return mode(image.trimmed_size(scale) for image in images)


def _run_all(experiment: Experiment, dataset: Dataset, outcomes: list[Outcome], scorers: dict[int, Scorer]) -> None:
    inputs, timeable = {}, {}
    for scale, scorer in scorers.items():
        images = list(scorer.images.values())
        inputs[scale] = dict(
            zip(scorer.images, make_inputs(images, scale, experiment.protocol, experiment.store), strict=True)
        )
        size = _cost_size(images, scale)
        timeable[scale] = [image.name for image in images if image.trimmed_size(scale) == size]

    def work(outcome: Outcome, consume: Consumer | None = None) -> Evaluation:
        scale = outcome.variant.scale
        return evaluate(experiment, outcome.variant, outcome.weights, inputs[scale], timeable[scale], consume)

    def time_alone(outcome: Outcome) -> None:
        with suppress(MethodError):  # it recurs below, where it is reported
            work(outcome)

    def run(outcome: Outcome) -> None:
        advise = partial(missing_weights_advice, experiment, outcome.variant, dataset)
        outcome.attempt(experiment, partial(work, outcome, scorers[outcome.variant.scale].consume), advise)

    if experiment.runtime.slots > 1:
        # Timing comes first, or it would meet the encoding and scoring of other jobs' outputs.
        experiment.side_by_side(
            time_alone, [each for each in outcomes if each.status == "ok" and not each.variant.unavailable]
        )
    experiment.side_by_side(run, outcomes)


def _collect_scores(scorer: Scorer, outcomes: list[Outcome]) -> dict[str, Path]:
    """Gives each outcome its scores. Returns the references, by their place in the results."""
    finished = [outcome for outcome in outcomes if outcome.evaluation and outcome.variant.scale == scorer.scale]

    def score(name: str) -> Scored:
        return scorer.score(name, dict.fromkeys(outcome.outputs[name] for outcome in finished))

    scored = dict(zip(scorer.images, map_with_progress(f"Scoring ×{scorer.scale}", score, scorer.images), strict=True))
    for outcome in finished:
        outcome.assessments = {name: each.assessments[outcome.outputs[name]] for name, each in scored.items()}
    return {picture_place(REFERENCE, scorer.scale, name): each.reference for name, each in scored.items()}


def measure(
    experiment: Experiment, dataset: Dataset, split: str, outcomes: list[Outcome], earlier: list[Panorama] | None = None
) -> tuple[Results, dict[str, Path]]:
    """Runs and scores networks whose weights are chosen. The images of an `earlier` run are taken as they are."""
    images = earlier or dataset.scenes(split)[: experiment.limit]
    scales = list(dict.fromkeys(outcome.variant.scale for outcome in outcomes))
    for scale in scales:
        require_inputs(images, scale, experiment.protocol)
    _refuse_reachable_references(outcomes, images)
    chosen = [(outcome.variant, outcome.weights) for outcome in outcomes]
    checked = checked_for_leaks(chosen, images, allow_validation=split == "val" or bool(earlier))
    for outcome, (_, weights) in zip(outcomes, checked, strict=True):
        outcome.weights = weights

    say(f"Running on {len(images)} {split} images of {dataset.name}: {experiment.venue}.")
    tell_unused_inputs(images, scales, experiment.protocol)
    scorers = {scale: Scorer(images, scale, experiment.protocol, experiment.store) for scale in scales}
    _run_all(experiment, dataset, outcomes, scorers)
    files = {place: path for scorer in scorers.values() for place, path in _collect_scores(scorer, outcomes).items()}
    sizes = {scale: _cost_size(images, scale) for scale in scales}
    described = dataset_record(experiment, dataset, split, images, scales)
    return results_of(experiment, outcomes, sizes, dataset=described), files | attachments(outcomes)


def run_benchmark(experiment: Experiment, split: str) -> Results:
    dataset = experiment.open_dataset()
    dataset.scenes(split)  # refused before any released weights are downloaded
    outcomes = [Outcome(*pair) for pair in choose_weights(experiment, dataset.splits.get("train", []))]
    results, files = measure(experiment, dataset, split, outcomes)
    return replace(results, files=files)
