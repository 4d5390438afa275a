"""The variants of ODA-SRN that its paper compares, and the names of their rows."""

from collections.abc import Container
from itertools import product
from typing import Any

from sr360.results.files import Results

SUBJECT = "oda_srn"
SWITCHES = {"weighted_loss": "δ-loss", "distortion_attention": "DA", "offset_upsampler": "DOU"}


def ablation_name(switched_on: Container[str]) -> str:
    return "+".join(["plain", *(key for key in SWITCHES if key in switched_on)])


def segments_name(count: int) -> str:
    return f"segments-{count}"


# In the paper's order, where the first switch changes fastest.
ABLATIONS = {
    ablation_name([key for key, on in settings.items() if on]): settings
    for settings in (dict(zip(SWITCHES, states[::-1], strict=True)) for states in product([False, True], repeat=3))
}
SEGMENTS = {segments_name(count): {"segments": count} for count in range(3, 8)}


def settings_by_row(study: Results) -> dict[str, dict[str, Any]]:
    settings = {entry["name"]: entry["settings"] for entry in study.record["methods"]}
    return {name: settings.get(name, {}) for name in study.summary["method"]}
