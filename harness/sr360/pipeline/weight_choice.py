"""Chooses each variant's weights: named, released, trained here or shipped."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from sr360.data.dataset import Dataset
from sr360.data.panorama import Panorama
from sr360.errors import InputError
from sr360.files import digest
from sr360.pipeline.experiment import Experiment
from sr360.pipeline.released import fetch_release, record_of, release_named_like, releases
from sr360.pipeline.training import trainings_folder
from sr360.pipeline.weights import Chosen, Weights
from sr360.plugins.code import network_digest
from sr360.plugins.method import Variant
from sr360.store import Store
from sr360.worker.job import FINAL_WEIGHTS
from sr360.worker.recipe import Recipe

RELEASED_ORIGIN = "the authors'"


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
            return Weights.of(path, f"{RELEASED_ORIGIN} {path.name}", record_of(release))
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


def _trained_here(store: Store, variant: Variant) -> list[Weights]:
    """With the variant's settings, the latest first."""
    paths = trainings_folder(store, variant).glob(f"*/{FINAL_WEIGHTS}")
    trained = (Weights.read(path, "trained here") for path in sorted(paths, key=lambda path: -path.stat().st_mtime_ns))
    return [weights for weights in trained if weights.record["settings"] == variant.settings]


def shipped(variant: Variant) -> list[Weights]:
    if not variant.shipped_weights.exists():
        return []
    weights = Weights.read(variant.shipped_weights, "shipped")
    # Weights that were made elsewhere are taken to have the preset's own settings.
    fits = weights.record["settings"] == variant.settings if "settings" in weights.record else not variant.changed
    return [weights] if fits else []


def _current(store: Store, variant: Variant) -> list[Weights]:
    """A training of other code is passed over: its tensors may still fit a network that they never trained."""
    code = network_digest(variant.method.folder)
    return [weights for weights in _trained_here(store, variant) if weights.record.get("code") == code]


def _found(experiment: Experiment, variant: Variant, train: Sequence[Panorama]) -> Weights | None:
    """The latest training on these images, else the method's own weights, else the latest training on anything."""
    trained = _current(experiment.store, variant)
    on_this_data = [weights for weights in trained if weights.trained_on(train, experiment.protocol.degradation)]
    return next(iter([*on_this_data, *shipped(variant), *trained]), None)


def trained_as_asked(experiment: Experiment, variant: Variant, train: Sequence[Panorama], seed: int) -> Weights | None:
    """Weights that `harness train` would only make again."""
    asked = digest(asdict(variant.recipe), seed)
    for weights in (*shipped(variant), *_current(experiment.store, variant)):
        made = digest(asdict(Recipe()) | weights.record.get("recipe", {}), weights.record.get("seed"))
        if made == asked and weights.trained_on(train, experiment.protocol.degradation):
            return weights
    return None


def recorded_weights(variant: Variant, record: dict[str, Any], source: str | None, store: Store) -> Weights | None:
    """The weights of an earlier run, by their hash. Failing that, the ones in `source`."""
    for weights in (*shipped(variant), *_trained_here(store, variant)):
        if weights.sha256 == record.get("sha256"):
            return weights
    if source or str(record.get("origin")).startswith(RELEASED_ORIGIN):
        return _named_weights(variant, source or "released", store)
    return next(iter(shipped(variant)), None)


def choose_weights(experiment: Experiment, train: Sequence[Panorama] = ()) -> Chosen:
    chosen: Chosen = []
    for variant in experiment.variants:
        if source := experiment.weights.get(variant.method.name):
            chosen.append(_named(variant, source, experiment.store))
        else:
            chosen.append((variant, None if variant.unavailable else _found(experiment, variant, train)))
    return chosen


def missing_weights_advice(experiment: Experiment, variant: Variant, dataset: Dataset | None = None) -> str:
    words = ["harness", "train", "--methods", variant.method.argument, "--scale", str(variant.scale)]
    words += [
        "--preset",
        variant.preset,
        "--dataset",
        experiment.dataset if dataset and dataset.splits.get("train") else "demo",
    ]
    if experiment.protocol.name != "paper":
        words += ["--protocol", experiment.protocol.name]
    for key, value in variant.changed.items():
        words += ["--set", f"{key}={json.dumps(value)}"]
    if outdated := _trained_here(experiment.store, variant):
        reuse = shlex.quote(f"{variant.method.name}={outdated[0].path}")
        return (
            f"Its code has changed since it was trained. Pass --weights {reuse}, or train it again: {shlex.join(words)}"
        )
    return f"No weights. Train them with: {shlex.join(words)}"
