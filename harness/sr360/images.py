"""Reads and writes images. Pictures are 8-bit RGB arrays of shape [H, W, 3]."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from sr360.errors import InputError
from sr360.files import replacing

Picture = NDArray[np.uint8]

SUFFIXES = {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".avif", ".tif", ".tiff", ".bmp", ".ppm", ".pgm", ".gif"}
# Listed so that they are refused by name instead of being passed over as stray files.
UNREADABLE_SUFFIXES = {".heic", ".heif", ".jxl", ".exr", ".hdr", ".dng"}
MAX_PIXELS = 16384 * 8192


def find_images(folder: Path) -> dict[str, Path]:
    """A folder's images by stem, in order. Hidden files and files of other kinds are passed over."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir(), key=lambda path: path.stem):
        if path.name.startswith(".") or path.suffix.lower() not in SUFFIXES | UNREADABLE_SUFFIXES or path.is_dir():
            continue
        twin = found.setdefault(path.stem.casefold(), path)
        if twin != path:
            raise InputError(f"{twin} and {path.name} would both be called '{path.stem}'. Rename or remove one.")
    return {path.stem: path for path in found.values()}


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """Opens an image without decoding it. A failure inside the block becomes a message that names the file."""
    if path.suffix.lower() in UNREADABLE_SUFFIXES:
        raise InputError(f"{path}: {path.suffix} files cannot be read. Export it as PNG.")
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError:
        raise InputError(f"{path} has more pixels than the limit, 16384×8192.") from None
    except (OSError, SyntaxError) as error:
        raise InputError(f"{path} cannot be read as an image: {error}") from error


def upright_size(image: Image.Image) -> tuple[int, int]:
    """Width and height as a viewer shows them."""
    # The PNG plugin's own getexif decodes the whole picture to look for a late chunk.
    turned = Image.Image.getexif(image).get(ExifTags.Base.Orientation) in (5, 6, 7, 8) and image.format != "TIFF"
    return (image.height, image.width) if turned else image.size


def read_image(path: Path) -> Picture:
    with opened(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I;16") or (image.mode == "I" and image.format == "PPM"):
            grey = np.asarray(image) >> 8  # as Pillow reads 16-bit colour
            return np.repeat(grey.astype(np.uint8)[..., None], 3, axis=2)
        if image.mode in ("I", "F", "CMYK", "LAB"):
            raise InputError(f"{path} has {image.mode} pixels, which have no single 8-bit RGB form. Export it as RGB.")
        if image.has_transparency_data and np.asarray(image.convert("RGBA").getchannel("A")).min() < 255:
            raise InputError(f"{path} has transparent pixels, whose colour is undefined. Flatten it first.")
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def write_image(path: Path, picture: Picture) -> None:
    """In the format that the suffix names. The same pixels give the same bytes on any processor."""
    with replacing(path) as draft:
        Image.fromarray(picture).save(draft, compress_level=1)


# Pillow warns from two thirds of MAX_PIXELS on; `opened` applies the limit itself.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
