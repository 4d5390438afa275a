"""A weights file with what is known of its origin, and the check that it has not seen the test images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sr360.data.leaks import seen_by_weights
from sr360.data.panorama import Panorama
from sr360.errors import refuse_all
from sr360.files import file_sha256
from sr360.plugins.method import Variant
from sr360.worker.weights import read_record


@dataclass(frozen=True)
class Weights:
    path: Path
    origin: str
    sha256: str
    record: dict[str, Any]
    validated_on: int = 0  # how many of the run's test images chose these weights among those of their training

    @classmethod
    def of(cls, path: Path, origin: str, record: dict[str, Any]) -> "Weights":
        return cls(path.absolute(), origin, file_sha256(path), record)

    @classmethod
    def read(cls, path: Path, origin: str) -> "Weights":
        return cls.of(path, origin, read_record(path))

    def describe(self, degradation: str) -> str:
        record = self.record
        if "dataset" not in record:
            return f"{self.origin}; training data unknown"
        budget = f"{record['steps']:,} steps on " if "steps" in record else "trained on "
        mismatch = (
            f"; made for {record['degradation']} inputs, not this run's" if record["degradation"] != degradation else ""
        )
        unchecked = "" if "train" in record else ", not checked for test images"
        chosen = f"; {self.validated_on} of these images were in their validation set" if self.validated_on else ""
        return f"{self.origin}; {budget}{record['dataset']}{unchecked}{mismatch}{chosen}"

    def trained_on(self, images: Sequence[Panorama], degradation: str) -> bool:
        seen = {image["sha256"] for image in self.record.get("train", [])}
        return seen == {image.sha256 for image in images} and self.record.get("degradation") == degradation


Chosen = list[tuple[Variant, Weights | None]]


def checked_for_leaks(chosen: Chosen, test: list[Panorama]) -> Chosen:
    """Refuses weights that were trained on a test image, and marks those that were only validated on one."""
    seen: dict[str, dict[str, None]] = {}
    checked: Chosen = []
    for variant, weights in chosen:
        if weights:
            for image, name in seen_by_weights(weights.record, test, "train"):
                seen.setdefault(f"{image.path} shows '{name}', a training image of", {})[variant.method.name] = None
            weights = replace(
                weights, validated_on=len({image.name for image, _ in seen_by_weights(weights.record, test, "val")})
            )
        checked.append((variant, weights))
    refuse_all(
        "Weights must not be scored on scenes that trained them. Remove these test images, or use other weights:",
        (f"{pair} {', '.join(methods)}." for pair, methods in seen.items()),
    )
    return checked
