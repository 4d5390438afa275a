"""Chooses each variant's weights, and says which others it passed over."""

import json
import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict
from itertools import groupby

from sr360.console import say
from sr360.data.dataset import Dataset
from sr360.data.panorama import Panorama
from sr360.errors import InputError
from sr360.plugins.method import RECIPE_PREFIX, Variant
from sr360.study.context import Experiment
from sr360.study.weights.file import Chosen, Record, Weights, images_digest, recipe_changes, recipe_of
from sr360.study.weights.recognition import recognised
from sr360.study.weights.sources import named_weights, shipped
from sr360.study.weights.trainings import has_settings, stored_trainings

MOST_LISTED = 4


def trained_here(experiment: Experiment, variant: Variant) -> list[Weights]:
    """The finished ones with the variant's settings, the latest first."""
    trainings = sorted(stored_trainings(experiment.store, variant).values(), key=lambda each: -each.time)
    found = (each.weights() for each in trainings if each.finished)
    return [weights for weights in found if weights.is_ours and has_settings(weights.record, variant)]


def _asked(experiment: Experiment, variant: Variant) -> Record:
    """What the flags demand of a training."""
    if not variant.method.learns:
        return {}
    recipe = recipe_of({"recipe": asdict(variant.recipe), "steps": variant.recipe.steps})
    asked = {RECIPE_PREFIX + key: recipe[key] for key in variant.recipe_keys}
    return asked | ({} if experiment.seed is None else {"seed": experiment.seed})


def _unmet(asked: Record, weights: Weights) -> list[str]:
    made = {}
    if weights.is_ours:
        made = {RECIPE_PREFIX + key: value for key, value in recipe_of(weights.record).items()}
        made["seed"] = weights.record["seed"]
    return [f"{key}={json.dumps(value)}" for key, value in asked.items() if key not in made or made[key] != value]


def _data(weights: Weights) -> tuple[str, str]:
    return images_digest(weights.record), weights.record["degradation"]


def _best_own(
    experiment: Experiment, variant: Variant, own: list[Weights], rank: Callable[[Weights], tuple[object, ...]]
) -> Weights | None:
    """`own` is the latest first. Those that were examined are replaced there, so that their standing can be told."""
    order = sorted(range(len(own)), key=lambda index: rank(own[index]))
    for _, alike in groupby(order, lambda index: rank(own[index])[:2]):
        usable = []
        for index in alike:
            own[index] = weights = recognised(experiment, variant, own[index])
            if weights.standing == "same":
                return weights
            if weights.standing == "other start" and weights.record["settings"] == variant.settings:
                usable.append(weights)
        if usable:
            return usable[0]
    return None


def _usable_shipped(experiment: Experiment, variant: Variant) -> Weights | None:
    """Evidence that they carry is checked by the job that loads them, which saves starting one more."""
    weights = shipped(variant)
    if not weights or _unmet(_asked(experiment, variant), weights):
        return None
    unproven = weights.is_ours and not weights.evidence
    weights = recognised(experiment, variant, weights) if unproven else weights.pinned(experiment.scratch)
    return None if weights.standing == "other network" else weights


def _tell_passed_over(experiment: Experiment, variant: Variant, others: list[Weights]) -> None:
    lines = [
        f"  {weights.training or 'shipped'}: "
        + weights.describe(variant, experiment.protocol.degradation).partition("; ")[2]
        for weights in others[:MOST_LISTED]
    ]
    if others[MOST_LISTED:]:
        lines.append(f"  and {len(others) - MOST_LISTED} more, which `harness cache` lists")
    if lines:
        heading = f"{variant.title}: passed over these. Choose one with --weights {variant.method.name}=NAME."
        say("\n".join([heading, *lines]), "yellow")


def _found(
    experiment: Experiment,
    variant: Variant,
    train: Sequence[Panorama],
    own: list[Weights],
    popular: Counter[tuple[str, str]],
) -> Weights | None:
    this_data = images_digest({"train": [{"sha256": image.sha256} for image in train]})

    def rank(weights: Weights) -> tuple[object, ...]:
        record, data = weights.record, _data(weights)
        changes = len(recipe_changes(record, variant.preset_recipe))
        unlike = data[0] != this_data, data[1] != experiment.protocol.degradation
        return *unlike, -record["steps"], -popular[data], changes, record["seed"]

    asked = _asked(experiment, variant)
    fitting = [weights for weights in own if not _unmet(asked, weights)]
    chosen = _best_own(experiment, variant, fitting, rank) or _usable_shipped(experiment, variant)
    others = [*fitting, *(weights for weights in own if _unmet(asked, weights))]
    if own and (theirs := shipped(variant)) and all(theirs.record != weights.record for weights in own):
        others.append(theirs)
    _tell_passed_over(experiment, variant, [each for each in others if not chosen or each.path != chosen.path])
    return chosen


def _named(experiment: Experiment, variant: Variant, source: str) -> tuple[Variant, Weights | None]:
    asked = _asked(experiment, variant)
    variant, weights = named_weights(variant, source, experiment.store)
    if weights and (unmet := _unmet(asked, weights := recognised(experiment, variant, weights))):
        raise InputError(f"{source} is not known to be a training with {', '.join(unmet)}, which the flags ask for.")
    return variant, weights


def choose_weights(experiment: Experiment, train: Sequence[Panorama] = ()) -> Chosen:
    """`train` are the training images of the run's dataset."""
    own = [trained_here(experiment, variant) if variant.method.trainable else [] for variant in experiment.variants]
    # Where all else is equal, rows take the data that most of them have been trained on.
    popular = Counter(data for trainings in own for data in set(map(_data, trainings)))
    chosen: Chosen = []
    for variant, trainings in zip(experiment.variants, own, strict=True):
        if source := experiment.weights.get(variant.method.name):
            chosen.append(_named(experiment, variant, source))
        else:
            chosen.append(
                (variant, None if variant.unavailable else _found(experiment, variant, train, trainings, popular))
            )
    return chosen


def missing_weights_advice(experiment: Experiment, variant: Variant, dataset: Dataset | None = None) -> str:
    asked = _asked(experiment, variant)
    words = ["harness", "train", "--methods", variant.method.argument, "--scale", str(variant.scale)]
    words += ["--preset", variant.preset]
    words += ["--dataset", experiment.dataset if dataset and dataset.splits.get("train") else "demo"]
    if experiment.protocol.name != "paper":
        words += ["--protocol", experiment.protocol.name]
    for key, value in (variant.changed | asked).items():
        words += ["--seed", str(value)] if key == "seed" and key in asked else ["--set", f"{key}={_toml(value)}"]
    known = [*trained_here(experiment, variant), *filter(None, [shipped(variant)])]
    if outdated := [weights for weights in known if not _unmet(asked, weights)]:
        reuse = shlex.quote(f"{variant.method.name}={outdated[0].training or 'shipped'}")
        remedies = f"Pass --weights {reuse}, or train it again: {shlex.join(words)}"
        return f"Its network has changed since it was trained. {remedies}"
    demand = f" with {', '.join(f'{key}={json.dumps(value)}' for key, value in asked.items())}" if asked else ""
    return f"No weights{demand}. Train them with: {shlex.join(words)}"


def _toml(value: object) -> str:
    """As --set reads it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(inner)}" for key, inner in value.items()) + "}"
    return json.dumps(value)
