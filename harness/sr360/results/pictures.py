"""Where a results folder keeps its pictures."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath

# No method's name starts with an underscore.
REFERENCE = "_reference"
FEATURES = "_features"
Files = Mapping[str, Path]  # by their place in the folder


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
    """The pictures and logs of a results folder. Links are passed over, since they could lead to any file."""
    # The figures that show pictures cannot be drawn again once those are deleted.
    patterns = ("images/**/[!.]*.png", "logs/*.log", "figures/figure[5-8].png", "figures/figure[5-8].pdf")
    found = [path for pattern in patterns for path in folder.glob(pattern)]
    places = {path.relative_to(folder).as_posix(): path for path in sorted(found) if path.is_file()}
    return {place: path for place, path in places.items() if path.resolve() == folder.resolve() / place}
