"""What `--weights` can name: `released`, `shipped`, a training or a file, each with an optional `:entry`."""

import json
from dataclasses import replace
from pathlib import Path

from sr360.errors import InputError
from sr360.pipeline.released import fetch_release, record_of, release_named_like, releases
from sr360.pipeline.trainings import has_settings, stored_trainings
from sr360.pipeline.weights import Weights
from sr360.plugins.method import Variant
from sr360.store import Store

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
