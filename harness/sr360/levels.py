"""Tells an output in another range of values from one that merely overshoots. Imports no torch."""

from typing import Any, Literal, NamedTuple

from sr360.images import Picture

# A network that has had a few steps of training may return anything near 0–1. Its score is poor, but true.
Strictness = Literal["strict", "lenient", "off"]

# Real methods keep the mean within 0.01. This gap alone would hold PSNR under 14 dB.
LARGEST_GAP = 0.2
SMALL_GAP = 0.03
LARGEST_RATIO = 4
SAMPLE_STEP = 5


class Level(NamedTuple):
    mean: float
    spread: float

    @classmethod
    def of(cls, values: Any, peak: float = 1) -> "Level":
        """Of an array or a tensor whose last axes are rows and columns. A sample of a large one will do."""
        step = SAMPLE_STEP if min(values.shape[-2:]) > 20 * SAMPLE_STEP else 1
        sample = values[..., ::step, ::step] / peak
        return cls(float(sample.mean()), float(sample.std()))

    @classmethod
    def of_picture(cls, picture: Picture) -> "Level":
        return cls.of(picture.transpose(2, 0, 1), 255)


def level_problem(given: Level, made: Level, strictness: Strictness) -> str | None:
    """What is wrong with an output at the level `made`, if it should look like a 0–1 picture at the level `given`."""
    gap = abs(made.mean - given.mean)
    if strictness == "off" or gap <= SMALL_GAP:
        return None
    means = f"its mean is {made.mean:.3g}, not {given.mean:.3g}"
    if made.mean > 1.5 or 200 * given.mean < made.mean < 300 * given.mean:
        return f"looks like 0–255: {means}"
    if abs(made.mean - (2 * given.mean - 1)) < gap / 3 and made.spread > 1.3 * given.spread:
        return f"looks like −1 to 1: {means}"
    unlike = gap > LARGEST_GAP or not given.mean / LARGEST_RATIO < made.mean < given.mean * LARGEST_RATIO
    return f"is at another level: {means}" if made.mean < -0.5 or (unlike and strictness == "strict") else None
