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
from sr360.pipeline.released import fetch_release, record_of, release_named_like, releases
from sr360.pipeline.training import trainings_folder
from sr360.plugins.method import Variant
from sr360.store import Store
from sr360.worker.job import FINAL_WEIGHTS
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

    def trained_on(self, images: list[Panorama]) -> bool:
        return {image["sha256"] for image in self.record.get("train", [])} == {image.sha256 for image in images}


Chosen = list[tuple[Variant, Weights | None]]


def _foreign(variant: Variant, path: Path) -> Weights:
    """A checkpoint says nothing of itself. It is of the authors' size, unless another than `lite` is asked for."""
    if release := release_named_like(variant, path):
        return Weights.of(path, f"{path.name}, by its name the authors' file", record_of(release))
    likely = releases(variant) if variant.preset == "lite" else []
    return Weights.of(path, path.name, {"preset": likely[0].preset} if likely else {})


def _named_weights(variant: Variant, source: str, store: Store) -> Weights | None:
    if source == "released":
        if not variant.method.released:
            raise InputError(f"{variant.method.name} has no released checkpoint.")
        for release in releases(variant):
            path = fetch_release(variant, release, store)
            return Weights.of(path, f"the authors' {path.name}", record_of(release))
        return None
    path = Path(source).expanduser()
    if not path.is_file():
        raise InputError(f"--weights names {path}, which is not a file.")
    # A command reads the file itself, whatever the format.
    ours = path.suffix == ".safetensors" and not variant.method.command
    return Weights.read(path, path.name) if ours else _foreign(variant, path)


def _named(variant: Variant, source: str, store: Store) -> tuple[Variant, Weights | None]:
    """The file's own settings hold, since some, such as the number of segments, change no tensor's shape."""
    if not (weights := _named_weights(variant, source, store)):
        return replace(variant, unavailable=f"Its authors released no checkpoint for ×{variant.scale}."), None
    name, record = variant.method.name, weights.record
    if (record.get("method", name), record.get("scale", variant.scale)) != (name, variant.scale):
        raise InputError(f"{source} holds {record['method']} ×{record['scale']}, not {name} ×{variant.scale}.")
    settings = record.get("settings", variant.changed)
    for key, value in variant.changed.items():
        if settings.get(key) != value:
            raise InputError(
                f"{source} was trained with {key}={json.dumps(settings.get(key))}, which --set contradicts."
            )
    return variant.method.variant(record.get("preset", variant.preset), variant.scale, settings), weights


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


def choose_weights(experiment: Experiment, dataset: Dataset) -> Chosen:
    chosen: Chosen = []
    for variant in experiment.variants:
        if source := experiment.weights.get(variant.method.name):
            chosen.append(_named(variant, source, experiment.store))
        else:
            chosen.append((variant, None if variant.unavailable else _found(experiment, variant, dataset)))
    return chosen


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


def training_command(experiment: Experiment, variant: Variant, dataset: Dataset) -> str:
    words = ["harness", "train", "--methods", variant.method.argument, "--scale", str(variant.scale)]
    words += ["--preset", variant.preset, "--dataset", experiment.dataset if dataset.splits.get("train") else "demo"]
    if experiment.protocol.name != "paper":
        words += ["--protocol", experiment.protocol.name]
    for key, value in variant.changed.items():
        words += ["--set", f"{key}={json.dumps(value)}"]
    return shlex.join(words)
