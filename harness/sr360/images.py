"""Reads and writes images. Pictures are 8-bit RGB arrays of shape [H, W, 3]."""

import io
import re
import struct
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, PngImagePlugin, TiffTags, UnidentifiedImageError
from PIL.ExifTags import Base

from sr360.errors import InputError
from sr360.files import replacing

Picture = NDArray[np.uint8]

SUFFIXES = {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".avif", ".tif", ".tiff", ".bmp", ".ppm", ".pgm", ".gif"}
# Listed so that they are refused by name instead of being passed over as stray files.
UNREADABLE_SUFFIXES = {".heic", ".heif", ".jxl", ".exr", ".hdr", ".dng"}
MAX_PIXELS = 16384 * 8192

# How files begin, and how their parts that hold EXIF and XMP do.
PNG, JPEG, TIFF = b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
JPEG_TAGS = b"Exif\0\0", b"http://ns.adobe.com/xap/1.0/\0"
PNG_TAGS = b"Raw profile type exif\0", b"XML:com.adobe.xmp\0"
JPEG_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")
# The tags that say how a TIFF's pixels are stored: strips, tiles, samples, compression.
TIFF_STORAGE = {254, 255, 258, 259, *range(262, 267), 273, *range(277, 282), 284, *range(288, 294), 297, 317, 320}
TIFF_STORAGE |= {*range(322, 326), *range(338, 342), 347, *range(512, 522), 529, 530, 532}

TURNS = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class Part(NamedTuple):
    """A JPEG's segment or a PNG's chunk. Those that the picture needs are of the kind "pixels"."""

    kind: str
    start: int
    end: int
    data: bytes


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


def jpeg_parts(content: bytes) -> Iterator[Part]:
    """The segments, up to the end of the first picture."""
    end = 2
    while marker := JPEG_MARKER.search(content, end):
        start, end = marker.span()
        if (code := content[start + 1]) == 0xD9:
            yield Part("EOI", start, end, b"")
            return
        end += int.from_bytes(content[end : end + 2])
        kind = f"APP{code - 0xE0}" if code >> 4 == 0xE else "COM" if code == 0xFE else "pixels"
        yield Part(kind, start, end, content[start + 4 : end])


def png_parts(content: bytes) -> Iterator[Part]:
    """The chunks. One of metadata that fails its checksum is of the kind "damaged"."""
    end, kind = len(PNG), ""
    while kind != "IEND" and end + 8 <= len(content) and content[end + 4 : end + 8].isascii():
        start, (length, name) = end, struct.unpack_from(">I4s", content, end)
        end, kind = start + 12 + length, name.decode()
        if kind in ("IHDR", "PLTE", "tRNS", "IDAT"):
            yield Part("pixels", start, end, b"")
        else:
            data = content[start + 8 : end - 4]
            intact = kind == "IEND" or zlib.crc32(name + data).to_bytes(4) == content[end - 4 : end]
            yield Part(kind if intact else "damaged", start, end, data)


def _stripped(content: bytes, keep_xmp: bool) -> bytes:
    """The file without the metadata that Pillow may stumble over. Its orientation stays."""
    bare = bytearray(content)
    if content.startswith(TIFF):
        order = "<" if content.startswith(b"II") else ">"
        offset, count, step = ("8xQ", "Q", 20) if b"+" in content[:4] else ("4xI", "H", 12)
        (start,) = struct.unpack_from(order + offset, content)
        for number in range(struct.unpack_from(order + count, content, start)[0]):
            place = start + struct.calcsize(count) + number * step
            tag, items = struct.unpack_from(f"{order}H2x{offset[-1]}", content, place)
            if tag == Base.XMLPacket and keep_xmp:
                struct.pack_into(order + "H", bare, place + 2, TiffTags.BYTE)
            elif tag not in TIFF_STORAGE | {Base.ImageWidth, Base.ImageLength} and (tag, items) != (
                Base.Orientation,
                1,
            ):
                struct.pack_into(f"{order}HH{step - 4}x", bare, place, 0xFFFF, TiffTags.BYTE)  # unknown, and empty
        return bytes(bare)
    wanted = (*JPEG_TAGS, *PNG_TAGS) if keep_xmp else (JPEG_TAGS[0], PNG_TAGS[0])
    for part in reversed(list(png_parts(content) if content.startswith(PNG) else jpeg_parts(content))):
        names_colour_space = part.data.startswith((b"JFIF", b"Adobe")) and len(part.data) >= 12
        is_tags = part.kind != "damaged" and part.data.startswith(wanted)
        if not (part.kind in ("pixels", "eXIf", "IEND", "EOI") or names_colour_space or is_tags):
            del bare[part.start : part.end]
    return bytes(bare)


def _open(file: BinaryIO, decode: bool) -> Image.Image:
    image = Image.open(file)
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    if not isinstance(image.info.get("transparency", 0), int | bytes | tuple):
        del image.info["transparency"]  # a PNG's text of that name
    if decode:
        image.load()
    xmp = image.info.get("xmp") or image.info.get("XML:com.adobe.xmp")
    image.info["xmp"] = xmp.encode() if isinstance(xmp, str) else xmp if isinstance(xmp, bytes) else b""
    return image


def _open_leniently(file: BinaryIO, decode: bool) -> Image.Image:
    """Viewers pass over faulty metadata, where Pillow gives up."""
    signature = file.read(len(PNG))
    try:
        return _open(file, decode)
    except Image.DecompressionBombError:
        raise
    except Exception:
        if signature.startswith((PNG, JPEG, *TIFF)):
            for keep_xmp in (True, False):  # it goes last, since it may say that a panorama is partial
                file.seek(0)
                with suppress(Exception):  # the first failure is the one to report
                    return _open(io.BytesIO(_stripped(file.read(), keep_xmp)), decode)
        raise


@contextmanager
def opened(path: Path, content: bytes | None = None, *, decode: bool = False) -> Iterator[Image.Image]:
    """Opens an image, or the `content` already read from it. A failure in the block becomes a message that names it."""
    if path.suffix.lower() in UNREADABLE_SUFFIXES:
        raise InputError(f"{path}: {path.suffix} files cannot be read. Export it as PNG.")
    try:
        with (
            path.open("rb") if content is None else io.BytesIO(content) as file,
            _open_leniently(file, decode) as image,
        ):
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(f"{path} has more pixels than the limit, 16384×8192.") from None
    except UnidentifiedImageError:
        raise InputError(f"{path} cannot be read as an image: its format is unknown or its header damaged.") from None
    except Exception as error:  # Pillow's parsers raise nearly every kind
        raise InputError(f"{path} cannot be read as an image: {str(error) or type(error).__name__}") from error


def _turn(image: Image.Image) -> Image.Transpose | None:
    """What makes the picture upright. As in a viewer, an orientation that makes no sense is passed over."""
    if image.format != "TIFF":  # which Pillow turns itself
        with suppress(Exception):
            # The PNG plugin's own getexif decodes the whole picture to look for a late chunk.
            return TURNS.get(Image.Image.getexif(image)[Base.Orientation])
    return None


def upright_size(image: Image.Image) -> tuple[int, int]:
    """Width and height as a viewer shows them."""
    return (image.height, image.width) if _turn(image) in (TURNS[5], TURNS[6], TURNS[7], TURNS[8]) else image.size


def read_image(path: Path, content: bytes | None = None) -> Picture:
    with opened(path, content, decode=True) as stored:
        # Not ImageOps.exif_transpose, which writes the tags anew and fails on those of an odd type.
        image = stored if (turn := _turn(stored)) is None else stored.transpose(turn)
        if image is not stored:
            stored.close()  # frees its pixels
        if image.mode.startswith("I;16") or (image.mode == "I" and stored.format == "PPM"):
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
# It also warns of faulty tags, without naming the file.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.\w+ImagePlugin")
# Editors write XMP of several megabytes. The limit on all of a file's text together stays.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY
