"""From a manifest's entries to the panoramas on this machine."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from sr360.console import map_with_progress
from sr360.data.manifest import Entry
from sr360.data.panorama import Panorama, check_header, survey
from sr360.errors import InputError
from sr360.files import read_unchanged
from sr360.images import opened, read_image, upright_size, write_image
from sr360.store import Store, is_whole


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
