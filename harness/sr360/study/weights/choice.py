"""Chooses each candidate's weights, and says which others it passed over."""

import json
import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from itertools import groupby

from sr360.console import say
from sr360.data.leaks import identities
from sr360.data.panorama import Panorama
from sr360.errors import InputError
from sr360.recipe import RECIPE_PREFIX
from sr360.study.candidate import Candidate
from sr360.study.context import Context
from sr360.study.weights.file import Record, Weights, images_digest, other_inputs, recipe_changes, recipe_of
from sr360.study.weights.recognition import recognised
from sr360.study.weights.sources import shipped, shipped_scales, with_named_weights
from sr360.study.weights.trainings import has_settings, latest_first

MOST_LISTED = 4


def trained_here(context: Context, candidate: Candidate) -> list[Weights]:
    """The finished ones with the candidate's settings, the latest first."""
    found = (each.weights() for each in latest_first(context.store, candidate) if each.finished)
    return [weights for weights in found if weights.is_ours and has_settings(weights.record, candidate)]


def _asked(candidate: Candidate) -> Record:
    """What is demanded of a training."""
    if not candidate.method.learns:
        return {}
    recipe = recipe_of({"recipe": asdict(candidate.recipe), "steps": candidate.recipe.steps})
    asked = {RECIPE_PREFIX + key: recipe[key] for key in candidate.recipe_keys}
    return asked | ({"seed": candidate.seed} if candidate.seed_is_asked else {})


def _unmet(asked: Record, weights: Weights) -> list[str]:
    made = {}
    if weights.is_ours:
        made = {RECIPE_PREFIX + key: value for key, value in recipe_of(weights.record).items()}
        made["seed"] = weights.record["seed"]
    return [f"{key}={json.dumps(value)}" for key, value in asked.items() if key not in made or made[key] != value]


def _admitted(context: Context, candidate: Candidate, weights: Weights) -> bool:
    if candidate.trained_on and images_digest(weights.record) != _digest(
        context.training_set(candidate.trained_on).images("train")
    ):
        return False
    return not _unmet(_asked(candidate), weights)


def _digest(images: Sequence[Panorama]) -> str:
    return images_digest({"train": identities(images)})


def _data(weights: Weights) -> tuple[str, str]:
    return images_digest(weights.record), weights.record["degradation"]


def _by_recipe(candidate: Candidate, weights: Weights) -> tuple[int, int, int]:
    """The longest first, then the nearest to the preset's recipe, then the lowest seed."""
    record = weights.record
    return -record["steps"], len(recipe_changes(record, candidate.preset_recipe)), record["seed"]


def _best_own(
    context: Context, candidate: Candidate, own: list[Weights], rank: Callable[[Weights], tuple[object, ...]]
) -> Weights | None:
    """`own` is the latest first. Those that were examined are replaced there, so that their standing can be told."""
    order = sorted(range(len(own)), key=lambda index: rank(own[index]))
    for _, alike in groupby(order, lambda index: rank(own[index])[:2]):
        usable = []
        for index in alike:
            own[index] = weights = recognised(context, candidate, own[index])
            if weights.standing == "same":
                return weights
            if weights.standing == "other start" and weights.record["settings"] == candidate.settings:
                usable.append(weights)
        if usable:
            return usable[0]
    return None


def _usable_shipped(context: Context, candidate: Candidate) -> Weights | None:
    """Evidence that they carry is checked by the job that loads them, which saves starting one more."""
    weights = shipped(candidate)
    if not weights or not _admitted(context, candidate, weights):
        return None
    unproven = weights.is_ours and not weights.evidence
    weights = recognised(context, candidate, weights) if unproven else weights.pinned(context.scratch)
    return None if weights.standing == "other network" else weights


def _tell_passed_over(candidate: Candidate, others: list[Weights]) -> None:
    lines = [
        f"  {weights.training or 'shipped'}: " + candidate.describe(weights).partition("; ")[2]
        for weights in others[:MOST_LISTED]
    ]
    if others[MOST_LISTED:]:
        lines.append(f"  and {len(others) - MOST_LISTED} more, which `harness cache` lists")
    if lines:
        heading = (
            f"{candidate.title_with_seed}: passed over these. Choose one with --weights {candidate.method.name}=NAME."
        )
        say("\n".join([heading, *lines]), "yellow")


def _found(
    context: Context,
    candidate: Candidate,
    train: Sequence[Panorama],
    own: list[Weights],
    popular: Counter[tuple[str, str]],
) -> Weights | None:
    this_data = _digest(train)

    def rank(weights: Weights) -> tuple[object, ...]:
        data = _data(weights)
        length, *likeness = _by_recipe(candidate, weights)
        unlike = data[0] != this_data, bool(other_inputs(weights.record, candidate.protocol))
        return *unlike, length, -popular[data], *likeness

    fitting = [weights for weights in own if _admitted(context, candidate, weights)]
    chosen = _best_own(context, candidate, fitting, rank) or _usable_shipped(context, candidate)
    others = [*fitting, *(weights for weights in own if not _admitted(context, candidate, weights))]
    if own and (theirs := shipped(candidate)) and all(theirs.record != weights.record for weights in own):
        others.append(theirs)
    _tell_passed_over(candidate, [each for each in others if not chosen or each.path != chosen.path])
    return chosen


def _named(context: Context, candidate: Candidate, source: str) -> Candidate:
    candidate = with_named_weights(candidate, source, context.store)
    if not candidate.weights:
        return candidate
    weights = recognised(context, candidate, candidate.weights)
    if unmet := _unmet(_asked(candidate), weights):
        raise InputError(f"{source} is not known to be a training with {', '.join(unmet)}, which was asked for.")
    return replace(candidate, weights=weights)


def choose_weights(
    context: Context, candidates: Sequence[Candidate], train: Sequence[Panorama] = ()
) -> list[Candidate]:
    """For those that are not to be trained. `train` are the training images of the dataset that they are tested on."""

    def searches(each: Candidate) -> bool:
        return not (each.source or each.train or each.unavailable or each.costs_at)

    own = [trained_here(context, each) if searches(each) and each.method.trainable else [] for each in candidates]
    # Where all else is equal, rows take the data that most of them have been trained on.
    popular = Counter(data for trainings in own for data in set(map(_data, trainings)))
    chosen = []
    for candidate, trainings in zip(candidates, own, strict=True):
        if candidate.source:
            candidate = _named(context, candidate, candidate.source)
        elif searches(candidate):
            candidate = replace(candidate, weights=_found(context, candidate, train, trainings, popular))
        chosen.append(candidate)
    return chosen


def missing_weights_advice(context: Context, candidate: Candidate, dataset: str = "demo") -> str:
    asked = _asked(candidate)
    words = ["harness", "train", "--methods", candidate.method.argument, "--scale", str(candidate.scale)]
    words += ["--preset", candidate.preset, "--dataset", ",".join(candidate.trained_on) or dataset]
    if candidate.protocol.name != "paper":
        words += ["--protocol", candidate.protocol.argument]
    for key, value in (candidate.changed | asked).items():
        words += ["--seed", str(value)] if key == "seed" and key in asked else ["--set", f"{key}={_toml(value)}"]
    own = sorted(trained_here(context, candidate), key=lambda weights: _by_recipe(candidate, weights))
    known = [*own, *filter(None, [shipped(candidate)])]
    if outdated := [weights for weights in known if _admitted(context, candidate, weights)]:
        steps = outdated[0].record["steps"] if outdated[0].training else candidate.recipe.steps
        words += ["--steps", str(steps)] * (steps != candidate.recipe.steps and not candidate.recipe.epochs)
        reuse = shlex.quote(f"{candidate.method.name}={outdated[0].training or 'shipped'}")
        remedies = f"Pass --weights {reuse}, or train it again: {shlex.join(words)}"
        return f"Its network has changed since it was trained. {remedies}"
    demand = f" with {', '.join(f'{key}={json.dumps(value)}' for key, value in asked.items())}" if asked else ""
    demand += f" from {', '.join(candidate.trained_on)}" if candidate.trained_on else ""
    if not demand and (scales := shipped_scales(candidate)) and candidate.scale not in scales:
        demand = f" for ×{candidate.scale}; it ships {', '.join(f'×{scale}' for scale in scales)}"
    return f"No weights{demand}. Train them with: {shlex.join(words)}"


def _toml(value: object) -> str:
    """As --set reads it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(inner)}" for key, inner in value.items()) + "}"
    return json.dumps(value)
