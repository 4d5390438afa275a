"""Asks a worker whether a method is still the one that some weights were trained in."""

from contextlib import suppress
from dataclasses import replace

from pydantic import TypeAdapter

from sr360.errors import MethodError
from sr360.files import read_json, write_json
from sr360.plugins.code import source_digest
from sr360.plugins.method import Variant
from sr360.recipe import Recipe
from sr360.store import is_whole
from sr360.study.context import Experiment
from sr360.study.weights.file import Record, Weights
from sr360.tasks import Trial
from sr360.worker.evidence import Evidence, same_start

# Of a panorama, for weights that do not say how large theirs were.
USUAL_HEIGHT = 1024


def start_of(experiment: Experiment, variant: Variant, recipe: Recipe, seed: int, size: list[int]) -> Evidence:
    """How a training of today's method would begin. `size` is an input's height and width."""
    shaping = Recipe(batch=recipe.batch, strip_width=recipe.strip_width, rate_factors=recipe.rate_factors)
    evidence: Evidence = experiment.ask(variant, seed=seed, start=Trial(shaping, size[1], size[0]))["evidence"]
    return evidence


def _start_like(experiment: Experiment, variant: Variant, record: Record, size: list[int]) -> Evidence:
    return start_of(experiment, variant, TypeAdapter(Recipe).validate_python(record["recipe"]), record["seed"], size)


def _first_evidence(experiment: Experiment, variant: Variant, weights: Weights) -> Record:
    """For weights that carry none. It is taken once, while the source is the one that they name, and then kept."""
    path = experiment.store.path("evidence", f"{weights.sha256}.json")
    if is_whole(path):
        kept: Record = read_json(path)
        return kept
    size, taken = [USUAL_HEIGHT // variant.scale, 2 * USUAL_HEIGHT // variant.scale], {}
    if weights.record.get("code") == source_digest(variant.method.folder):
        with suppress(MethodError):  # the source alone then vouches for them
            if evidence := experiment.ask(variant, weights, examine=True, evidence_size=size)["evidence"]:
                taken["evidence"] = evidence
                taken["start"] = _start_like(experiment, variant, weights.record, size)
        if taken:
            write_json(path, taken)
    return taken


def recognised(experiment: Experiment, variant: Variant, weights: Weights) -> Weights:
    """The weights, pinned, with their standing and entry. A job that fails here fails again where that is reported."""
    weights = weights.pinned(experiment.scratch)
    if variant.method.command or variant.unavailable:
        return weights
    known = weights.record
    if weights.is_ours and not weights.evidence:
        known = _first_evidence(experiment, variant, weights)
        if not known and weights.record.get("code") != source_digest(variant.method.folder):
            return replace(weights, standing="other network")
    weights = replace(weights, evidence=known.get("evidence"))
    with suppress(MethodError):
        answer = experiment.ask(variant, weights, examine=True)
        weights = replace(weights, entry=answer["entry"], other_entries=answer["other_entries"])
        if weights.is_ours and not answer["fits"]:
            return replace(weights, evidence=None, standing="other network")
        if (start := known.get("start")) and not same_start(
            start, _start_like(experiment, variant, weights.record, start["size"])
        ):
            return replace(weights, standing="other start")
    return weights
