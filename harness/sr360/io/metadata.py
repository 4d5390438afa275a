"""Gathers what an image file holds besides its pixels, and names what cannot be carried into another."""

import re
import struct
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image, PngImagePlugin
from PIL.ExifTags import Base

from sr360.images import JPEG, JPEG_TAGS, PNG, PNG_TAGS, TIFF, jpeg_parts, opened, png_parts
from sr360.io.exif import Exif
from sr360.io.xmp import GAIN_MAP

DEEP, FRAMES, APPENDED = "the bits beyond 8", "further frames", "appended pictures or data"
PHOTOSHOP = b"Photoshop 3.0\0"
# Of Photoshop's resources: the resolution, IPTC, the copyright flag and address, and IPTC's digest.
KEPT_RESOURCES, THUMBNAIL_RESOURCES = {1005, 1028, 1034, 1035, 1061}, {1033, 1036}
LOST_SEGMENTS = {
    b"urn:iso:std:iso:ts:21496:-1": GAIN_MAP,
    b"http://ns.adobe.com/xmp/extension/": "extended XMP",
    b"MPF": APPENDED,
    b"JFXX": "the thumbnail",
}
# Chunks that stay true, with their lengths.
KEPT_CHUNKS = {"gAMA": 4, "cHRM": 32, "sRGB": 1, "cICP": 4, "mDCV": 24, "cLLI": 8, "pHYs": 9}


@dataclass
class Metadata:
    exif: Exif = field(default_factory=Exif)
    xmp: bytes = b""
    profile: bytes = b""
    dpi: tuple[float, float] | None = None
    comments: list[bytes] = field(default_factory=list)
    iptc: bytes = b""  # as Photoshop resources
    chunks: list[tuple[str, bytes]] = field(default_factory=list)  # what only a PNG can hold
    lost: list[str] = field(default_factory=list)


def _inflated(data: bytes) -> bytes:
    stream = zlib.decompressobj()
    whole = stream.decompress(data, PngImagePlugin.MAX_TEXT_CHUNK)
    if not stream.eof:
        raise ValueError("cut short, or too long")
    return whole


def _text(kind: str, data: bytes) -> bytes:
    """The value of a chunk that begins with a keyword."""
    _, value = data.split(b"\0", 1)
    if kind == "iTXt":
        _, _, text = value[2:].split(b"\0", 2)
        return _inflated(text) if value[0] else text
    if kind != "tEXt" and not value.startswith(b"\0"):
        raise ValueError("unknown compression")
    return value if kind == "tEXt" else _inflated(value[1:])


def _add_chunk(found: Metadata, kind: str, data: bytes) -> None:
    if kind == "eXIf":
        found.exif = Exif.read(data)
    elif kind == "iCCP":
        found.profile = _text(kind, data)
    elif kind in ("tEXt", "zTXt", "iTXt"):
        text, keyword = _text(kind, data), data[: data.index(0) + 1]
        if keyword.startswith(b"Raw profile type "):  # ImageMagick's: a name, a length, and hexadecimal digits
            text = bytes.fromhex(b"".join(text.split()[2:]).decode())
        if keyword in (PNG_TAGS[1], b"Raw profile type xmp\0"):
            found.xmp = text
        elif keyword in (PNG_TAGS[0], b"exif\0"):
            found.exif = found.exif if any(found.exif.directories.values()) else Exif.read(text)
        else:
            found.chunks.append((kind, data))
    elif kind in ("acTL", "fcTL", "fdAT"):
        found.lost.append(FRAMES)
    elif not kind.isalpha() or kind == "damaged" or len(data) != KEPT_CHUNKS.get(kind, len(data)):
        raise ValueError("no whole chunk")
    elif kind in KEPT_CHUNKS or (kind[0] + kind[3]).islower():  # the letters' case says that it is safe to copy
        found.chunks.append((kind, data))
    elif kind not in ("IEND", "iDOT"):  # the second is an index of the compressed rows
        found.lost.append(f"the {kind} chunk")


def _of_png(content: bytes) -> Metadata:
    found = Metadata(lost=[DEEP] if content[24] == 16 else [])
    for kind, _, end, data in png_parts(content):
        if kind == "IEND" and content[end:].strip(b"\0"):
            found.lost.append(APPENDED)
        try:
            if kind != "pixels":
                _add_chunk(found, kind, data)
        except (ValueError, zlib.error):
            found.lost.append("a damaged chunk")
    return found


def _kept_resources(block: bytes, lost: list[str]) -> bytes:
    kept, start = b"", 0
    while block.startswith(b"8BIM", start) and start + 12 <= len(block):
        code, name_length = struct.unpack_from(">HB", block, start + 4)
        data = start + 12 + name_length // 2 * 2
        end = data + int.from_bytes(block[data - 4 : data])
        if end > len(block):
            break
        if code in KEPT_RESOURCES:
            kept += block[start:end] + bytes(end % 2)
        else:
            lost.append("the thumbnail" if code in THUMBNAIL_RESOURCES else "Photoshop's settings")
        start = end + end % 2
    if block[start:].strip(b"\0"):
        lost.append("damaged IPTC")
    return kept


def _of_jpeg(content: bytes) -> Metadata:
    found, exif, profile, resources = Metadata(), b"", [], b""
    for kind, _, end, data in jpeg_parts(content):
        label, _, rest = data.partition(b"\0")
        if kind == "COM":
            found.comments.append(data)
        elif kind == "EOI":
            found.lost += [APPENDED] if content[end:].strip(b"\0\xff") else []
        elif kind == "pixels" or (kind == "APP14" and label.startswith(b"Adobe")):
            continue
        elif label == b"JFIF" and len(data) >= 14:
            unit, across, down, thumbnail = struct.unpack_from(">BHHB", data, 7)
            per_inch = {1: 1, 2: 2.54}.get(unit)
            found.dpi = (across * per_inch, down * per_inch) if per_inch else None
            found.lost += ["the thumbnail"] if thumbnail else []
        elif data.startswith(JPEG_TAGS[0]):
            exif += rest[1:]
        elif data.startswith(JPEG_TAGS[1]):
            found.lost += ["a second XMP packet"] if found.xmp else []
            found.xmp = rest if b"GPano:" in rest else found.xmp or rest
        elif label == b"ICC_PROFILE":
            profile.append(rest)  # each piece begins with its number and their count
        elif data.startswith(PHOTOSHOP):
            resources += rest
        else:
            found.lost.append(LOST_SEGMENTS.get(label, f"the {kind} segment"))
    found.exif, found.iptc = Exif.read(exif), _kept_resources(resources, found.lost)
    found.profile = b"".join(piece[2:] for piece in sorted(profile))
    return found


def _of_other(image: Image.Image, content: bytes) -> Metadata:
    info = image.info
    found = Metadata(Exif.read(content if content.startswith(TIFF) else info.get("exif", b"")))
    found.xmp = found.exif.take(Base.XMLPacket) or info["xmp"]
    found.profile = found.exif.take(Base.InterColorProfile) or info.get("icc_profile") or b""
    if iptc := found.exif.take(Base.IPTCNAA):
        found.iptc = struct.pack(">4sHxxI", b"8BIM", 1028, len(iptc)) + iptc + bytes(len(iptc) % 2)
    if "dpi" in info and not any(isinstance(side, str | bytes) for side in info["dpi"]) and "resolution" not in info:
        found.dpi = float(info["dpi"][0]), float(info["dpi"][1])
    found.comments = [info["comment"]] if info.get("comment") else []

    # Pillow does not tell of these.
    boxes = content[: content.find(b"mdat")] if image.format == "AVIF" else b""
    colour = re.search(rb"colrnclx\0(.)\0(.)", boxes, re.DOTALL)
    if colour and not found.profile and b"\2" not in colour.groups():  # 2 is "unspecified"
        found.chunks.append(("cICP", colour[1] + colour[2] + b"\0\1"))  # as RGB, of full range
    losses = [
        (FRAMES, getattr(image, "is_animated", False)),
        (DEEP, image.format == "TIFF" and any(byte > 8 for byte in found.exif.take(Base.BitsPerSample))),
        (DEEP, any(flags[0] & 0x40 for flags in re.findall(rb"av1C..(.)", boxes, re.DOTALL))),
        (DEEP, image.format == "PPM" and (image.mode == "I" or _largest_level(image) > 255)),
        (GAIN_MAP, b"tmap" in boxes),
        ("XMP", image.format == "GIF" and b"\x0bXMP DataXMP" in content),
        ("the colour profile", image.format == "BMP" and content[14] >= 108 and content[70:74] == b"DEBM"),
    ]
    found.lost += [what for what, present in losses if present]
    return found


def _largest_level(ppm: Image.Image) -> int:
    codec, _, _, arguments = getattr(ppm, "tile", [])[0]
    return arguments[-1] if codec != "raw" and isinstance(arguments, tuple) else 255


def read_metadata(path: Path, content: bytes) -> Metadata:
    """Of a file whose pixels could be read."""
    if content.startswith((PNG, JPEG)):
        return _of_png(content) if content.startswith(PNG) else _of_jpeg(content)
    with opened(path, content) as image:
        return _of_other(image, content)
