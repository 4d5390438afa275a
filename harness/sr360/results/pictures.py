"""Where a results folder keeps its pictures."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

# No method's name starts with an underscore.
REFERENCE = "_reference"
FEATURES = "_features"
# With several test sets, each has a folder of its own in these.
BY_SET = ("images", "logs")
Files = Mapping[str, Path]  # by their place in the folder


def path_name(name: str) -> str:
    """A user's text as one part of a path. Two texts never share it."""
    plain = re.sub(r"[^\w.+-]", "_", name)[:48].strip(".")
    return name if name and plain == name else f"{plain}-{hashlib.sha256(ascii(name).encode()).hexdigest()[:8]}"


def place_in_set(test_set: str, place: str) -> str:
    """Where a run of several test sets keeps what a run of one has at `place`."""
    top, _, rest = place.partition("/")
    return f"{top}/{path_name(test_set)}/{rest}" if top in BY_SET else place


def files_of_set(test_set: str, files: Files) -> dict[str, Path]:
    """By their places in a run of that set alone."""
    own = tuple(place_in_set(test_set, f"{top}/") for top in BY_SET)
    shared = {place: path for place, path in files.items() if place.partition("/")[0] not in BY_SET}
    return shared | {re.sub("/[^/]+", "", at, count=1): path for at, path in files.items() if at.startswith(own)}


def picture_place(method: str, scale: object, image: str) -> str:
    return f"images/{method}/x{scale}/{image}.png"


def feature_place(method: str, image: str, block: int) -> str:
    return f"images/{FEATURES}/{method}/{image}/{block}.png"


def feature_maps(files: Files, method: str) -> tuple[str, dict[str, Path]]:
    """The image that they were made of, and the maps by block."""
    places = [PurePosixPath(place) for place in files if place.startswith(f"images/{FEATURES}/{method}/")]
    places.sort(key=lambda place: place.stem.zfill(9))
    return places[0].parent.name if places else "", {place.stem: files[str(place)] for place in places}


def kept_files(folder: Path) -> dict[str, Path]:
    """The pictures and logs of a results folder. Links, which could lead anywhere, are passed over."""
    # The figures that show pictures cannot be drawn again once those are deleted.
    patterns = ("images/**/[!.]*.png", "logs/**/*.log", "figures/figure[5-8].png", "figures/figure[5-8].pdf")
    found = [path for pattern in patterns for path in folder.glob(pattern)]
    places = {path.relative_to(folder).as_posix(): path for path in sorted(found) if path.is_file()}
    return {place: path for place, path in places.items() if path.resolve() == folder.resolve() / place}
