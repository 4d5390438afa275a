"""Chooses each variant's weights, and refuses those that would make its score wrong."""

import json
import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sr360.data.dataset import Dataset
from sr360.data.leaks import seen_by_weights
from sr360.data.panorama import Panorama
from sr360.errors import InputError, refuse_all
from sr360.files import file_sha256
from sr360.pipeline.experiment import Experiment
from sr360.pipeline.training import trainings_folder
from sr360.plugins.method import Variant
from sr360.worker.job import FINAL_WEIGHTS
from sr360.worker.weights import read_record


@dataclass(frozen=True)
class Weights:
    path: Path
    origin: str
    sha256: str
    record: dict[str, Any]

    @classmethod
    def read(cls, path: Path, origin: str) -> "Weights":
        record = read_record(path)
        return cls(path.resolve(), origin, file_sha256(path), record)

    def describe(self, degradation: str) -> str:
        record = self.record
        if "dataset" not in record:
            return f"{self.origin}; training data unknown"
        budget = f"{record['steps']:,} steps on " if "steps" in record else "trained on "
        mismatch = (
            f"; made for {record['degradation']} inputs, not this run's" if record["degradation"] != degradation else ""
        )
        return f"{self.origin}; {budget}{record['dataset']}{mismatch}"

    def trained_on(self, images: list[Panorama]) -> bool:
        return {image["sha256"] for image in self.record.get("train", [])} == {image.sha256 for image in images}


def _named(variant: Variant, source: str) -> tuple[Variant, Weights]:
    """The file's own settings hold, since some, such as the number of segments, change no tensor's shape."""
    path = Path(source).expanduser()
    if not path.is_file():
        raise InputError(f"--weights names {path}, which is not a file.")
    if variant.method.command:  # it reads the file itself, whatever the format
        return variant, Weights(path.resolve(), path.name, file_sha256(path), {})
    weights = Weights.read(path, path.name)
    name, record = variant.method.name, weights.record
    if (record.get("method", name), record.get("scale", variant.scale)) != (name, variant.scale):
        raise InputError(f"{path} holds {record['method']} ×{record['scale']}, not {name} ×{variant.scale}.")
    settings = record.get("settings", variant.settings)
    for key, value in variant.changed.items():
        if settings.get(key) != value:
            raise InputError(f"{path} was trained with {key}={json.dumps(settings.get(key))}, which --set contradicts.")
    sized = variant.method.variant(record.get("preset", variant.preset), variant.scale, settings)
    return replace(sized, settings=settings), weights


def _found(experiment: Experiment, variant: Variant, dataset: Dataset) -> Weights | None:
    """The latest training on this dataset, else the method's own weights, else the latest training on anything."""
    paths = trainings_folder(experiment.store, variant).glob(f"*/{FINAL_WEIGHTS}")
    trained = [Weights.read(path, "trained here") for path in sorted(paths, key=lambda path: -path.stat().st_mtime_ns)]
    on_this_data = [
        weights
        for weights in trained
        if weights.trained_on(dataset.splits.get("train", []))
        and weights.record["degradation"] == experiment.protocol.degradation
    ]
    shipped = [Weights.read(variant.shipped_weights, "shipped")] if variant.shipped_weights.exists() else []
    for weights in (*on_this_data, *shipped, *trained):
        # Weights that were made elsewhere are taken to have the preset's own settings.
        if weights.record.get("settings", None if variant.changed else variant.settings) == variant.settings:
            return weights
    return None


def choose_weights(experiment: Experiment, dataset: Dataset) -> list[tuple[Variant, Weights | None]]:
    chosen: list[tuple[Variant, Weights | None]] = []
    for variant in experiment.variants:
        if source := experiment.weights.get(variant.method.name):
            chosen.append(_named(variant, source))
        else:
            chosen.append((variant, None if variant.unavailable else _found(experiment, variant, dataset)))
    return chosen


def refuse_leaks(chosen: list[tuple[Variant, Weights | None]], test: list[Panorama]) -> None:
    seen: dict[str, dict[str, None]] = {}
    for variant, weights in chosen:
        for role, word in (("train", "training"), ("val", "validation")):
            for image, name in seen_by_weights(weights.record if weights else {}, test, role):
                seen.setdefault(f"{image.path} shows '{name}', a {word} image of", {})[variant.method.name] = None
    refuse_all(
        "Weights must not be scored on scenes that they have seen. Remove these test images, or use other weights:",
        (f"{pair} {', '.join(methods)}." for pair, methods in seen.items()),
    )


def training_command(experiment: Experiment, variant: Variant, dataset: Dataset) -> str:
    words = ["harness", "train", "--methods", variant.method.argument, "--scale", str(variant.scale)]
    words += ["--preset", variant.preset, "--dataset", experiment.dataset if dataset.splits.get("train") else "demo"]
    if experiment.protocol.name != "paper":
        words += ["--protocol", experiment.protocol.name]
    for key, value in variant.changed.items():
        words += ["--set", f"{key}={json.dumps(value)}"]
    return shlex.join(words)
