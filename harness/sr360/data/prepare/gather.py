"""Finds the files that a dataset's parts name, with their ready-made inputs, and reads them as panoramas."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from sr360.console import map_with_progress
from sr360.data.download import matches
from sr360.data.pairing import claims_by_name
from sr360.data.panorama import Panorama, check_header, survey
from sr360.data.prepare.manifest import Dropped, Entry, SourceFile
from sr360.errors import InputError
from sr360.files import read_unchanged, remembered_sha256
from sr360.images import SUFFIXES, opened, read_image, upright_size, write_image
from sr360.plugins.dataset import Catalogue, DatasetPlugin, Part
from sr360.store import Store, is_whole

INPUT_SCALES = (2, 3, 4, 8, 16)


def _gaps(stems: list[str]) -> str:
    numbers = {int(stem) for stem in stems if stem.isdecimal()}
    if not numbers or max(numbers) > 10 * len(stems):
        return ""
    width = min(map(len, stems))
    missing = [f"{number:0{width}}" for number in range(min(numbers), max(numbers)) if number not in numbers]
    return f" Missing from the numbering: {', '.join(missing[:50])}." if missing else ""


class Gatherer:
    def __init__(self, catalogue: Catalogue, roots: Mapping[str, Path]) -> None:
        self.catalogue, self.roots = catalogue, roots
        self.dropped: list[Dropped] = []
        self._images_in = cache(self._walk)

    def _walk(self, source: str) -> list[Path]:
        paths = (path.relative_to(self.roots[source]) for path in self.roots[source].rglob("*"))
        visible = (path for path in paths if not any(re.match(r"\.|__MACOSX$", part) for part in path.parts))
        return sorted((path for path in visible if path.suffix.lower() in SUFFIXES), key=Path.as_posix)

    def _matching(self, source: str, pattern: str) -> dict[str, Path]:
        """By stem or, where folders repeat stems, by the whole path."""
        paths = [path for path in self._images_in(source) if matches(path.as_posix(), pattern)]
        unique = len({path.stem.casefold() for path in paths}) == len(paths)
        return {path.stem if unique else "-".join(path.parts).replace(".", "-"): path for path in paths}

    def _part(self, part: Part) -> Iterator[Entry]:
        images = self._matching(part.source, part.images)
        if len(images) < part.count:
            raise InputError(
                f"{self.roots[part.source]} is incomplete: it has {len(images)} images under '{part.images}', "
                f"not {part.count}.{_gaps(list(images))}"
            )
        inputs_source, inputs = part.inputs_source or part.source, {}
        for scale in INPUT_SCALES if part.inputs else ():
            if "{scale}" in (pattern := str(part.inputs)) or scale == part.inputs_scale:
                inputs[scale] = claims_by_name(self._matching(inputs_source, pattern.format(scale=scale)), list(images))

        def hashed(source: str, path: Path) -> SourceFile:
            return SourceFile(source=source, path=path.as_posix(), sha256=remembered_sha256(self.roots[source] / path))

        def entry(name: str) -> Entry:
            small = {
                scale: hashed(inputs_source, found[name][0]) for scale, found in inputs.items() if len(found[name]) == 1
            }
            file = hashed(part.source, images[name])
            return Entry(
                name=name, part=part.label, split=part.split, file=file, shrink_to=part.shrink_to, inputs=small
            )

        yield from map_with_progress(f"Hashing {part.label}", entry, images)

    def drop(self, entry: Entry, reason: str) -> None:
        self.dropped.append(Dropped(source=entry.file.source, path=entry.file.path, reason=reason))

    def entries(self, plugin: DatasetPlugin) -> list[Entry]:
        """Where a dataset mixes others, names get a prefix, since stems repeat between them."""
        found = [entry for name in plugin.include for entry in self.entries(self.catalogue.dataset(name))]
        found += [entry for part in plugin.parts for entry in self._part(part)]
        if len({entry.part for entry in found}) > 1:
            prefixes = {entry.part: re.sub(r"\W+", "", entry.part.lower()) for entry in found}
            found = [entry.model_copy(update={"name": f"{prefixes[entry.part]}-{entry.name}"}) for entry in found]
        kept = []
        for entry in found:
            if entry.split and entry.name in plugin.exclude.get(entry.split, []):
                self.drop(entry, "known to be bad")
            else:
                kept.append(entry)
        return kept


def _image_path(entry: Entry, roots: Mapping[str, Path], store: Store) -> Path:
    """The source's own file, unless that has to be shrunk."""
    path, height = roots[entry.file.source] / entry.file.path, entry.shrink_to
    if not height:
        return path
    shrunk = store.path("shrunk", f"{entry.file.sha256[:32]}-{height}.png")
    if not is_whole(shrunk):
        check_header(path)
        with opened(path) as image:
            if upright_size(image)[1] <= height:
                return path
        picture = Image.fromarray(read_image(path, read_unchanged(path, entry.file.sha256)))
        write_image(shrunk, np.asarray(picture.resize((2 * height, height), Image.Resampling.LANCZOS)))
    return shrunk


def inspect(entries: list[Entry], roots: Mapping[str, Path], store: Store) -> list[Panorama | str]:
    """For each entry its panorama, or what is wrong with it."""

    def locate(entry: Entry) -> Path | str:
        try:
            return _image_path(entry, roots, store)
        except InputError as error:
            return str(error)

    paths = map_with_progress("Finding images", locate, entries)
    usable, problems = survey({str(index): path for index, path in enumerate(paths) if isinstance(path, Path)}, store)
    outcomes: dict[str, Panorama | str] = {str(index): str(path) for index, path in enumerate(paths)}
    outcomes |= problems
    for panorama in usable:
        entry = entries[int(panorama.name)]
        inputs = {scale: roots[file.source] / file.path for scale, file in entry.inputs.items()}
        outcomes[panorama.name] = replace(panorama, name=entry.name, inputs=inputs)
    return list(outcomes.values())
