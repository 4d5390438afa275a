"""`harness profile`: costs alone, on one picture of noise and without weights."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from sr360.errors import InputError
from sr360.images import MAX_PIXELS
from sr360.io.png import write_png
from sr360.pipeline.outcome import Outcome, attachments
from sr360.results.files import Results
from sr360.store import Store
from sr360.study.context import Experiment
from sr360.study.evaluation import evaluate
from sr360.study.record import results_of


def _noise(store: Store, width: int, height: int) -> Path:
    def make(draft: Path) -> None:
        write_png(draft, np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8))

    return store.file("inputs", f"noise-{width}x{height}.png", make)


def measure_costs(
    experiment: Experiment, outcomes: list[Outcome], width: int, height: int
) -> tuple[Results, dict[str, Path]]:
    """`width` and `height` are those of the output."""
    if width * height > MAX_PIXELS:
        raise InputError(f"--size {width}x{height} has more pixels than the limit, 16384x8192.")
    for variant in (outcome.variant for outcome in outcomes):
        if width % variant.scale or height % variant.scale:
            raise InputError(f"--size {width}x{height} cannot be divided by the scale, {variant.scale}.")

    def profile(outcome: Outcome) -> None:
        scale = outcome.variant.scale
        inputs = {"noise": _noise(experiment.store, width // scale, height // scale)}
        outcome.attempt(
            experiment, partial(evaluate, experiment, outcome.variant, None, inputs, list(inputs), allow_untrained=True)
        )

    experiment.side_by_side(profile, outcomes)
    sizes = {outcome.variant.scale: (width, height) for outcome in outcomes}
    return results_of(experiment, outcomes, sizes), attachments(outcomes)


def run_profile(experiment: Experiment, width: int, height: int) -> Results:
    outcomes = [Outcome(variant, None) for variant in experiment.variants]
    results, files = measure_costs(experiment, outcomes, width, height)
    return replace(results, files=files)
