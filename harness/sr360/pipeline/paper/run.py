"""Carries out the plan. Every step is stored, so the same command resumes it."""

from dataclasses import replace
from typing import Any

from sr360.console import say
from sr360.data.dataset import Dataset
from sr360.data.degrade import require_inputs
from sr360.errors import MethodError, unknown_name
from sr360.pipeline.outcome import Outcome
from sr360.pipeline.paper.plan import COST_SIZE, SPLITS, Plan, as_preset, find_weights
from sr360.pipeline.profiling import measure_costs
from sr360.report.figures.crops import Framing, choose
from sr360.report.figures.plan import references
from sr360.results.files import Results
from sr360.study.context import Experiment
from sr360.study.features import feature_pictures
from sr360.study.running import measure
from sr360.study.training.running import train


def _train(experiment: Experiment, dataset: Dataset, trainings: list[list[Outcome]]) -> None:
    def run(index: int) -> None:
        waiting = trainings[index]
        variant, seed = waiting[0].variant, waiting[0].seed or 0
        say(f"Training {index + 1} of {len(trainings)}: {variant.title}, seed {seed}.")
        try:
            weights = train(experiment, variant, dataset, seed).pinned(experiment.scratch)
        except MethodError as error:
            say(f"{variant.title} was not trained. {error.with_log}", "red")
            for outcome in waiting:
                outcome.fail(error)
        else:
            for outcome in waiting:
                outcome.weights = weights

    experiment.side_by_side(run, range(len(trainings)))


def _section(experiment: Experiment, plan: Plan, dataset: Dataset, studies: list[str]) -> dict[str, Any]:
    """What run.json says of the paper. The report judges claims about quality only at the full budget."""
    recipes = [outcome.variant.recipe for outcome in plan.networks()]
    budgets = dict.fromkeys(f"{each.epochs:g} epochs" if each.epochs else f"{each.steps:,} steps" for each in recipes)
    seeds = len({outcome.seed for outcome in plan.networks()})
    preset = experiment.variants[0].preset
    whole = not dataset.demonstration and not experiment.limit and all(map(as_preset, experiment.variants))
    return {
        "parts": plan.parts,
        "studies": studies,
        "preset": preset,
        "budget": f"{' or '.join(budgets)}, {seeds} seed{'s' * (seeds != 1)}" if budgets else "no training",
        "full_budget": preset == "paper" and whole,
    }


def _refuse_early(experiment: Experiment, plan: Plan, dataset: Dataset, framing: Framing) -> None:
    """What would otherwise be found only after days of training."""
    for study, outcomes in plan.studies.items():
        for scale in {outcome.variant.scale for outcome in outcomes}:
            require_inputs(dataset.scenes(SPLITS[study]), scale, experiment.protocol)
    names = [image.name for image in dataset.scenes("test")[: experiment.limit]]
    if framing.image and framing.image not in names:
        raise unknown_name("test image", framing.image, names)


def run_paper(experiment: Experiment, plan: Plan, framing: Framing) -> Results:
    dataset = experiment.open_dataset()
    _refuse_early(experiment, plan, dataset, framing)
    find_weights(plan, experiment, dataset)
    _train(experiment, dataset, plan.untrained())

    runs = {study: measure(experiment, dataset, SPLITS[study], outcomes) for study, outcomes in plan.studies.items()}
    if plan.costs:
        say("Measuring the costs of the paper presets.")
        runs["costs"] = measure_costs(experiment, plan.costs, *COST_SIZE)
    results, files = runs.pop("comparison")
    for study, (_, theirs) in runs.items():
        files |= {
            place.replace("/", f"/{study}-", 1): path for place, path in theirs.items() if place.startswith("logs/")
        }
    if "figure5" in plan.parts and results.scales:
        name = choose(references(replace(results, files=files), results.scales[0]), framing).image
        image = next(image for image in dataset.images("test") if image.name == name)
        files |= feature_pictures(experiment, plan.studies["comparison"], image)
    record: Any = {**results.record, "paper": _section(experiment, plan, dataset, list(runs))}
    return replace(results, record=record, groups={study: run for study, (run, _) in runs.items()}, files=files)
