"""`harness check`: tries a method on a few small pictures, and says what to fix."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image

from sr360.data.degrade import downscale
from sr360.errors import MethodError, UntrainedError
from sr360.images import Picture
from sr360.io.png import write_png
from sr360.plugins.method import Variant
from sr360.study.context import Experiment
from sr360.study.evaluation import take_output
from sr360.study.finding import Finding
from sr360.study.weights.choice import choose_weights, missing_weights_advice
from sr360.study.weights.file import Weights
from sr360.study.weights.recognition import start_of
from sr360.tasks import Event

# Input heights: one that the usual windows and poolings divide, and one that none does.
HEIGHTS = {"even": 64, "odd": 25}
# Mean levels by which an enlargement of the smooth probe may differ from it.
LARGEST_DIFFERENCE = 25
# Untrained networks stray far from 0–1, but not as far as 0–255.
LARGEST_VALUE = 16


@dataclass(frozen=True)
class Trial:
    outputs: dict[str, Picture]
    largest_value: float


def probe(height: int) -> Picture:
    """Smooth, and unlike itself when mirrored, turned over or read as BGR."""
    corners = np.array([[[250, 120, 10], [130, 20, 30]], [[170, 250, 90], [40, 130, 20]]], np.uint8)
    return np.asarray(Image.fromarray(corners).resize((2 * height, height), Image.Resampling.BILINEAR))


def _try(
    experiment: Experiment, variant: Variant, weights: Weights | None, heights: dict[str, int], untrained: bool
) -> Trial:
    largest = [0.0]

    def listen(event: Event) -> None:
        largest.append(event.get("largest", 0))

    with experiment.store.scratch() as inputs, experiment.store.scratch() as outputs:
        for name, height in heights.items():
            write_png(inputs / f"{name}.png", downscale(probe(height * variant.scale), variant.scale))
        work = {"inputs": inputs, "outputs": outputs, "upscale": list(heights), "allow_untrained": untrained}
        experiment.run_job(variant, listen, weights, **work)
        return Trial({name: take_output(outputs, name, inputs) for name in heights}, max(largest))


def _range_problem(trial: Trial, trained: bool) -> str | None:
    if trial.largest_value > LARGEST_VALUE:
        return f"Outputs reach {trial.largest_value:.0f}. Return values in 0–1, not 0–255."
    output = trial.outputs["even"].astype(float)
    expected = probe(len(output))
    if not trained or np.abs(output - expected).mean() <= LARGEST_DIFFERENCE:
        return None
    mistakes = {
        "Red and blue are swapped. Take and return RGB, not BGR.": expected[..., ::-1],
        "Outputs look like −1 to 1. Return values in 0–1.": (2.0 * expected - 255).clip(0, 255),
        "The picture is upside down.": expected[::-1],
        "The picture is mirrored.": expected[:, ::-1],
    }
    advice = (text for text, wrong in mistakes.items() if np.abs(output - wrong).mean() <= LARGEST_DIFFERENCE)
    return next(
        advice, "The output does not look like its input. Inputs and outputs are RGB in 0–1; check the weights too."
    )


def _training_problem(experiment: Experiment, variant: Variant) -> str | None:
    try:
        start_of(experiment, variant, variant.recipe, experiment.seed or 0, [HEIGHTS["even"], 2 * HEIGHTS["even"]])
    except MethodError as error:
        return error.with_log
    return None


def _findings(experiment: Experiment, variant: Variant, weights: Weights | None) -> Iterator[Finding]:
    twice = {"even": HEIGHTS["even"], "again": HEIGHTS["even"]}
    try:
        first, trained = _try(experiment, variant, weights, twice, not variant.method.trainable), True
        origin = weights.describe(variant, experiment.protocol.degradation) if weights else "needs none"
        yield Finding("weights", "note" if weights and weights.standing != "same" else "ok", origin)
    except UntrainedError:
        weights, trained = None, False
        first = _try(experiment, variant, weights, twice, untrained=True)
        yield Finding("weights", "note", missing_weights_advice(experiment, variant))
    yield Finding("shape and NaNs", "ok")
    yield Finding.unless("range", _range_problem(first, trained))
    if variant.method.learns and (weights or not trained):
        yield Finding.unless("training", _training_problem(experiment, variant))

    second = _try(experiment, variant, weights, HEIGHTS, untrained=True)
    yield Finding("other sizes", "ok")
    steady = all(
        np.array_equal(first.outputs["even"], other) for other in (first.outputs["again"], second.outputs["even"])
    )
    advice = (
        "One input gave two outputs. Keep no state between calls, and draw random numbers only from torch's, numpy's "
        "or Python's global generator, which sr360 seeds for each image."
    )
    yield Finding.unless("determinism", None if steady else advice)


def check(experiment: Experiment) -> Iterator[tuple[Variant, list[Finding]]]:
    for variant, weights in choose_weights(experiment):
        findings: list[Finding] = []
        try:
            if variant.unavailable:
                raise MethodError(variant.unavailable)
            for finding in _findings(experiment, variant, weights):
                findings.append(finding)
        except MethodError as error:
            odd_size = (
                f"On a {2 * HEIGHTS['odd']}×{HEIGHTS['odd']} input (pad it, or state `multiple` in method.toml): "
            )
            findings.append(
                Finding("other sizes" if findings else "running", "failed", odd_size * bool(findings) + error.with_log)
            )
        yield variant, findings
