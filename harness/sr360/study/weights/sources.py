"""What can be named as weights: `released`, `shipped`, a training or a file, each with an optional `:entry`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from sr360.data.download import matches
from sr360.data.sources import LocalSource, obtain_all
from sr360.errors import FetchError, InputError
from sr360.plugins.dataset import Source
from sr360.plugins.method import Release, Variant
from sr360.store import Store
from sr360.study.weights.file import Weights
from sr360.study.weights.trainings import has_settings, stored_trainings

RELEASED_ORIGIN = "the authors'"


def shipped(variant: Variant) -> Weights | None:
    weights = Weights.read(variant.shipped_weights, "shipped") if variant.shipped_weights.exists() else None
    return weights if weights and has_settings(weights.record, variant) else None


def _foreign(variant: Variant, path: Path) -> Weights:
    """A checkpoint says nothing of itself. It is of the authors' size, unless another than `lite` is asked for."""
    if release := release_named_like(variant, path):
        return Weights(path.absolute(), f"{path.name}, by its name the authors' file", record_of(release))
    likely = releases(variant) if variant.preset == "lite" else []
    return Weights(path.absolute(), path.name, {"preset": likely[0].preset} if likely else {})


def _released(variant: Variant, store: Store) -> Weights | str:
    if not variant.method.released:
        raise InputError(f"{variant.method.name} has no released checkpoint.")
    for release in releases(variant):
        path = fetch_release(variant, release, store)
        return Weights(path, f"{RELEASED_ORIGIN} {path.name}", record_of(release))
    return f"Its authors released no checkpoint for ×{variant.scale}."


def require_source(source: str, store: Store) -> tuple[str, str | None]:
    """What a value of --weights names, and the entry after it."""
    before, _, after = source.rpartition(":")
    for name, entry in ((source, None), (before, after)):
        if name in ("released", "shipped") or Path(name).expanduser().is_file() or name in stored_trainings(store):
            return name, entry
    raise InputError(f"--weights names {source}, which is neither a file nor a training in `harness cache`.")


def _locate(variant: Variant, name: str, store: Store) -> Weights | str:
    """The weights, or why this scale has none."""
    if name == "released":
        return _released(variant, store)
    if name == "shipped":
        return shipped(variant) or f"It ships no weights for {variant.preset} ×{variant.scale} with these settings."
    if (path := Path(name).expanduser()).is_file():
        # A command reads the file itself, whatever the format.
        ours = path.suffix == ".safetensors" and not variant.method.command
        return Weights.read(path, path.name) if ours else _foreign(variant, path)
    return stored_trainings(store)[name].weights()


def named_weights(variant: Variant, source: str, store: Store) -> tuple[Variant, Weights | None]:
    """The file's own settings hold, since some, such as the number of segments, change no tensor's shape."""
    method, (name, entry) = variant.method, require_source(source, store)
    if method.ignores("weights"):
        raise InputError(f"--weights would do nothing for {method.name}: its command has no {{weights}}.")
    if method.command and entry:
        raise InputError(f"{method.name} is a command, which gets the whole file. Leave out ':{entry}'.")
    weights = _locate(variant, name, store)
    if isinstance(weights, str):
        return replace(variant, unavailable=weights), None
    record = weights.record
    # A method that was renamed is known by its evidence, and by its settings.
    renamed = "evidence" in record and record["settings"].keys() == variant.settings.keys()
    if (record.get("method", method.name) != method.name and not renamed) or record.get(
        "scale", variant.scale
    ) != variant.scale:
        raise InputError(f"{source} holds {record['method']} ×{record['scale']}, not {method.name} ×{variant.scale}.")
    settings = record.get("settings", variant.changed)
    for key, value in variant.given.items():
        if settings.get(key, value) != value:
            raise InputError(f"{source} was trained with {key}={json.dumps(settings[key])}, which --set contradicts.")
    preset = record.get("preset", variant.preset)
    return method.variant(preset, variant.scale, variant.given | settings), replace(weights, entry=entry)


def releases(variant: Variant) -> list[Release]:
    """Those for its scale, and first any for its preset."""
    fitting = (release for release in variant.method.released if release.scale == variant.scale)
    return sorted(fitting, key=lambda release: release.preset != variant.preset)


def release_named_like(variant: Variant, path: Path) -> Release | None:
    named = [release for release in variant.method.released if matches(path.name, release.file)]
    if named and named[0].scale != variant.scale:
        raise InputError(f"{path} is named like the authors' file for ×{named[0].scale}, not ×{variant.scale}.")
    return named[0] if named else None


def record_of(release: Release) -> dict[str, Any]:
    return {"preset": release.preset, "dataset": release.trained_on, "degradation": release.degradation}


def fetch_release(variant: Variant, release: Release, store: Store) -> Path:
    patterns = [f"*{release.file}"] if "/drive/folders/" in release.address else []
    source = Source(address=release.address, files=patterns, licence=release.licence)
    local = LocalSource(variant.method.name, source, variant.method.folder, store, flag="--weights")
    obtain_all([local], store)
    found = [path for path in local.root.rglob("[!.]*") if matches(path.name, release.file)]
    if len(found) != 1:
        raise FetchError(
            f"{local.root} has {len(found)} files named {release.file}, not one. Name the right file with "
            f"--weights {variant.method.name}=PATH."
        )
    return found[0]
