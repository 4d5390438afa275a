"""Which networks the chosen parts of the paper need, and which of them are still untrained."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sr360.data.dataset import Dataset
from sr360.errors import InputError, unknown_name
from sr360.pipeline.outcome import Outcome
from sr360.plugins.discovery import known_methods
from sr360.plugins.method import Variant
from sr360.plugins.studies import study_module
from sr360.study.context import Experiment
from sr360.study.training.identity import trained_as_asked
from sr360.study.weights.recognition import recognised
from sr360.study.weights.sources import shipped

published = study_module("oda_srn", "claims")
ABLATIONS, SUBJECT, SWITCHES = published.ABLATIONS, published.SUBJECT, published.SWITCHES
segments_name = published.segments_name
SEGMENTS = {segments_name(count): {"segments": count} for count in range(3, 8)}
PARTS = ("table1", "table2", "table3", "table4", "figure1", "figure5", "figure6", "figure7", "figure8", "claims")
NEED_EVERY_METHOD = {"table2", "figure6", "figure7", "figure8"}
SPLITS = {"comparison": "test", "ablation": "val", "segments": "test"}
# A sixteenth of the paper's pixels: its networks take many minutes on a CPU at full size.
COST_SIZE = (512, 256)


def chosen_parts(only: Sequence[str]) -> list[str]:
    names = ["".join(name.lower().split()) for name in only]
    for name in names:
        if name not in PARTS:
            raise unknown_name("part", name, PARTS)
    return [part for part in PARTS if part in names or not names]


@dataclass(frozen=True)
class Plan:
    parts: list[str]
    studies: dict[str, list[Outcome]]  # those that are scored
    costs: list[Outcome]

    def untrained(self) -> list[list[Outcome]]:
        """The outcomes that wait for each training. ODA-SRN itself serves in all three studies."""
        waiting: dict[object, list[Outcome]] = {}
        for outcome in self.networks():
            variant = outcome.variant
            if not outcome.weights:
                key = (variant.method.name, variant.scale, json.dumps(variant.settings, sort_keys=True), outcome.seed)
                waiting.setdefault(key, []).append(outcome)
        return list(waiting.values())

    def networks(self) -> Iterator[Outcome]:
        return (outcome for study in self.studies.values() for outcome in study if _learns(outcome.variant))


def _learns(variant: Variant) -> bool:
    return variant.method.learns and not variant.unavailable


def _comparison(variants: list[Variant], parts: list[str]) -> dict[tuple[str, int], Variant]:
    def needed(variant: Variant) -> bool:
        shown = NEED_EVERY_METHOD.intersection(parts) or ("figure5" in parts and variant.method.feature_blocks)
        return "table1" in parts or (variant.scale == variants[0].scale and bool(shown))

    return {(variant.method.name, variant.scale): variant for variant in variants if needed(variant)}


def _varied(subject: Variant, settings: dict[str, Any], label: str) -> Variant:
    variant = subject.method.variant(subject.preset, subject.scale, subject.changed | settings)
    return replace(variant, recipe=subject.recipe, label=f"{subject.method.label} ({label})")


def _studies(variants: list[Variant], parts: list[str]) -> dict[str, dict[tuple[str, int], Variant]]:
    studies = {"comparison": _comparison(variants, parts)}
    if not {"table3", "table4"}.intersection(parts):
        return studies
    subject = next((variant for variant in variants if variant.method.name == SUBJECT), None)
    if not subject:
        raise InputError(f"Tables 3 and 4 vary {SUBJECT}. Add it to --methods, or leave them out with --only.")
    if "table3" in parts:
        labels = {name: " + ".join(SWITCHES[key] for key in on if on[key]) or "plain" for name, on in ABLATIONS.items()}
        studies["ablation"] = {
            (name, subject.scale): _varied(subject, on, labels[name]) for name, on in ABLATIONS.items()
        }
    if "table4" in parts:
        studies["segments"] = {
            (name, subject.scale): _varied(subject, settings, f"{settings['segments']} segments")
            for name, settings in SEGMENTS.items()
        }
    return studies


def _published_sizes() -> list[Outcome]:
    methods = known_methods()
    variants = {name: methods[name].variant("paper", published.SCALE, {}) for name in published.PUBLISHED["costs"]}
    for count in (3, 7):
        variants[segments_name(count)] = _varied(variants[SUBJECT], {"segments": count}, f"{count} segments")
    return [Outcome(variant, None, name) for name, variant in variants.items()]


def make_plan(experiment: Experiment, parts: list[str], seeds: int) -> Plan:
    studies = {
        study: [
            Outcome(variant, None, name, seed)
            for (name, _), variant in rows.items()
            for seed in (range(seeds) if _learns(variant) else [None])
        ]
        for study, rows in _studies(experiment.variants, parts).items()
    }
    return Plan(parts, studies, _published_sizes() if "claims" in parts else [])


def as_preset(variant: Variant) -> bool:
    return not variant.changed and variant.recipe == variant.preset_recipe


def find_weights(plan: Plan, experiment: Experiment, dataset: Dataset) -> None:
    """Only weights with this run's data, recipe and seed will do, or the table would be unfair.

    A demonstration may compare the shipped weights instead, if every method has them and nothing is changed.
    """
    for outcome in plan.networks():
        outcome.weights = trained_as_asked(experiment, outcome.variant, dataset, outcome.seed or 0)
    compared = [outcome for outcome in plan.studies["comparison"] if _learns(outcome.variant)]
    if dataset.demonstration and all(not each.seed and as_preset(each.variant) for each in compared):
        found = [
            recognised(experiment, each.variant, weights) for each in compared if (weights := shipped(each.variant))
        ]
        if [weights.standing for weights in found] == ["same"] * len(compared):
            for outcome, weights in zip(compared, found, strict=True):
                outcome.weights = weights
