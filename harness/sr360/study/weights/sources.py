"""What can be named as weights: `released`, `shipped`, a training or a file, each with an optional `:entry`."""

import json
import re
import tarfile
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from sr360.arguments import SCALES, readings
from sr360.data import archive
from sr360.data.download import matches, read_head
from sr360.data.sources import LocalSource, obtain_all
from sr360.errors import FetchError, InputError, unknown_name
from sr360.files import remembered_sha256
from sr360.plugins.dataset import Source
from sr360.plugins.method import Method, Release
from sr360.store import Store
from sr360.study.candidate import Candidate
from sr360.study.weights.file import Weights
from sr360.study.weights.trainings import has_settings, stored_trainings
from sr360.worker.weights import read_record

RELEASED_ORIGIN = "the authors'"


def shipped(candidate: Candidate) -> Weights | None:
    weights = Weights.read(candidate.shipped_weights, "shipped") if candidate.shipped_weights.exists() else None
    return weights if weights and has_settings(weights.record, candidate) else None


def shipped_scales(candidate: Candidate) -> list[int]:
    return [scale for scale in SCALES if shipped(replace(candidate, scale=scale))]


def _foreign(candidate: Candidate, path: Path, any_scale: bool) -> Weights:
    """A checkpoint says nothing of itself. It is of the authors' size, unless another than `lite` is asked for."""
    if release := release_with_checksum(candidate.method, path):
        if release.scale != candidate.scale and not any_scale:
            raise InputError(f"{path} is the authors' file for ×{release.scale}. Pass --scale {release.scale}.")
        return Weights(path.absolute(), f"{path.name}, by its checksum the authors' file", record_of(release))
    if release := release_named_like(candidate, path, any_scale):
        return Weights(path.absolute(), f"{path.name}, by its name the authors' file", record_of(release))
    likely = releases(candidate) if candidate.preset == "lite" else []
    return Weights(path.absolute(), path.name, {"preset": likely[0].preset} if likely else {})


def _is_archive(path: Path) -> bool:
    """torch's own files are zips too, and are often named .tar."""
    if read_head(path).startswith(archive.ZIP):
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as members:
            return not any(name.endswith("/data.pkl") for name in members.namelist())
    return tarfile.is_tarfile(path) if path.suffix.lower() == ".tar" else path.suffix.lower() in archive.SUFFIXES


def _checkpoint_from(path: Path, candidate: Candidate, store: Store) -> Path:
    """Of the authors' archive, fetched by hand."""
    name, wanted = candidate.method.name, releases(candidate)
    problem = f"{path} is an archive"
    if wanted:
        source = Source(checksum=f"sha256:{remembered_sha256(path)}", licence=wanted[0].licence)
        local = LocalSource(name, source, candidate.method.folder, store, flag="--weights")
        if not local.root.exists():
            local.supply(path)
            obtain_all([local], store)
        for release in wanted:
            if len(found := _files_of(release, local.root)) == 1:
                return found[0]
        problem += f" without exactly one {wanted[0].file}"
    raise InputError(f"{problem}. Unpack it, and name the checkpoint for ×{candidate.scale}: --weights {name}=FILE.")


def _released(candidate: Candidate, store: Store) -> Weights | str:
    if not candidate.method.released:
        raise InputError(f"{candidate.method.name} has no released checkpoint.")
    for release in releases(candidate):
        path = fetch_release(candidate, release, store)
        return Weights(path, f"{RELEASED_ORIGIN} {path.name}", record_of(release))
    return f"Its authors released no checkpoint for ×{candidate.scale}."


def require_source(source: str, store: Store) -> tuple[str, str | None]:
    """What a source of weights names, and the entry after it."""
    for name, entry in readings(source).items():
        if name in ("released", "shipped") or Path(name).expanduser().is_file() or name in stored_trainings(store):
            return name, entry
    raise InputError(f"The weights {source} are neither a file nor a training in `harness cache`.")


def _scale_and_seed(source: str, method: Method, store: Store) -> tuple[int | None, int | None]:
    """As far as the weights, or failing that their file's name, tell."""
    name, _ = require_source(source, store)
    path, record = Path(name).expanduser(), {}
    if path.is_file() and path.suffix == ".safetensors" and not method.command:
        record = read_record(path)
    elif training := stored_trainings(store).get(name):
        record = training.record
    written = re.search(r"(?i)x(\d\d?)(?!\d)|(?<!\d)(\d\d?)x(?!\d)", path.stem)
    return record.get("scale", written and int(written[1] or written[2])), record.get("seed")


def sources_by_scale(
    named: Mapping[str, Sequence[str]], method: Method, scales: Sequence[int], store: Store
) -> dict[int, list[tuple[str, int]]]:
    """`named` are under keys such as "x4", or under "" to find their own scale. Several at one scale are seeds."""
    found: dict[int, list[tuple[str, int | None]]] = {}
    for key, sources in named.items():
        if key and key not in (valid := [f"x{scale}" for scale in scales]):
            raise unknown_name("scale", key, valid)
        for source in sources:
            told, seed = _scale_and_seed(source, method, store)
            if key or len(sources) == 1 or (len(scales) == 1 and seed is None):
                own = [int(key[1:])] if key else [scale for scale in scales if f"x{scale}" not in named]
            elif told is not None and told in scales:
                own = [told]
            else:
                raise InputError(
                    f"{source} is not known to be for ×{' or ×'.join(map(str, scales))}. Name its scale, as in "
                    f'--weights {method.name}:x{scales[0]}=FILE, or in a study weights = {{ x{scales[0]} = "FILE" }}.'
                )
            for scale in own:
                found.setdefault(scale, []).append((source, seed))
    numbered = {}
    for scale, pairs in found.items():
        seeds = [seed for _, seed in pairs if seed is not None]
        numbers = seeds if len(set(seeds)) == len(pairs) else range(len(pairs))
        numbered[scale] = [(source, number) for (source, _), number in zip(pairs, numbers, strict=True)]
    return numbered


def locate(candidate: Candidate, name: str, store: Store, *, any_scale: bool = False) -> Weights | str:
    """The weights, or why this scale has none."""
    if name == "released":
        return _released(candidate, store)
    if name == "shipped":
        return (
            shipped(candidate) or f"It ships no weights for {candidate.preset} ×{candidate.scale} with these settings."
        )
    if (path := Path(name).expanduser()).is_file():
        # A command reads the file itself, whatever the format.
        if not candidate.method.command and _is_archive(path):
            path = _checkpoint_from(path, candidate, store)
        ours = path.suffix == ".safetensors" and not candidate.method.command
        return Weights.read(path, path.name) if ours else _foreign(candidate, path, any_scale)
    return stored_trainings(store)[name].weights()


def with_named_weights(candidate: Candidate, source: str, store: Store) -> Candidate:
    """The file's own settings hold, since some, such as the number of segments, change no tensor's shape."""
    method, (name, entry) = candidate.method, require_source(source, store)
    if method.ignores("weights"):
        raise InputError(f"--weights would do nothing for {method.name}: its command has no {{weights}}.")
    if method.command and entry:
        raise InputError(f"{method.name} is a command, which gets the whole file. Leave out ':{entry}'.")
    weights = locate(candidate, name, store)
    if isinstance(weights, str):
        return replace(candidate, unavailable=weights)
    record = weights.record
    # A method that was renamed is known by its evidence, and by its settings.
    renamed = "evidence" in record and record["settings"].keys() == candidate.settings.keys()
    if (record.get("method", method.name) != method.name and not renamed) or record.get(
        "scale", candidate.scale
    ) != candidate.scale:
        raise InputError(f"{source} holds {record['method']} ×{record['scale']}, not {method.name} ×{candidate.scale}.")
    settings = record.get("settings", candidate.changed)
    for key, value in candidate.given.items():
        if settings.get(key, value) != value:
            raise InputError(f"{source} was trained with {key}={json.dumps(settings[key])}, which --set contradicts.")
    sized = _resized(candidate, record.get("preset", candidate.preset), candidate.given | settings)
    return replace(sized, weights=replace(weights, entry=entry))


def _resized(candidate: Candidate, preset: str, settings: Mapping[str, Any]) -> Candidate:
    """It keeps a label that it was given."""
    usual = Candidate.of(candidate.method, candidate.preset, candidate.scale, candidate.given)
    other = Candidate.of(candidate.method, preset, candidate.scale, settings)
    label = other.label if candidate.label == usual.label else candidate.label
    return replace(
        candidate,
        preset=preset,
        label=label,
        settings=other.settings,
        changed=other.changed,
        unavailable=other.unavailable,
    )


def with_preset_of_weights(candidate: Candidate, store: Store) -> Candidate:
    """The network that its named weights will be loaded into, without downloading them."""
    if not candidate.source:
        return candidate
    if require_source(candidate.source, store)[0] != "released":
        return with_named_weights(candidate, candidate.source, store)
    return next((_resized(candidate, release.preset, candidate.given) for release in releases(candidate)), candidate)


def releases(candidate: Candidate) -> list[Release]:
    """Those for its scale, and first any for its preset."""
    fitting = (release for release in candidate.method.released if release.scale == candidate.scale)
    return sorted(fitting, key=lambda release: release.preset != candidate.preset)


def release_with_checksum(method: Method, path: Path) -> Release | None:
    pinned = (each for each in method.released if each.checksum)
    return next((each for each in pinned if each.checksum == f"sha256:{remembered_sha256(path)}"), None)


def release_named_like(candidate: Candidate, path: Path, any_scale: bool = False) -> Release | None:
    named = [release for release in candidate.method.released if matches(path.name, release.file)]
    if named and named[0].scale != candidate.scale and not any_scale:
        raise InputError(f"{path} is named like the authors' file for ×{named[0].scale}, not ×{candidate.scale}.")
    return named[0] if named else None


def record_of(release: Release) -> dict[str, Any]:
    return {"preset": release.preset, "dataset": release.trained_on, "degradation": release.degradation}


def release_source(candidate: Candidate, release: Release, store: Store) -> LocalSource:
    patterns = [f"*{release.file}"] if "/drive/folders/" in release.address else []
    source = Source(address=release.address, files=patterns, checksum=release.checksum, licence=release.licence)
    return LocalSource(candidate.method.name, source, candidate.method.folder, store, flag="--weights")


def _files_of(release: Release, folder: Path) -> list[Path]:
    return [path for path in folder.rglob("[!.]*") if matches(path.name, release.file)]


def fetch_release(candidate: Candidate, release: Release, store: Store) -> Path:
    local = release_source(candidate, release, store)
    obtain_all([local], store)
    if len(found := _files_of(release, local.root)) != 1:
        raise FetchError(
            f"{local.root} has {len(found)} files named {release.file}, not one. Name the right file with "
            f"--weights {candidate.method.name}=PATH."
        )
    return found[0]
