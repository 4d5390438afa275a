"""Saves an enlarged panorama with as much of its original's metadata as stays true and fits."""

import io
import re
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from sr360.files import replacing
from sr360.images import JPEG_TAGS, PNG_TAGS, Picture, jpeg_parts, png_parts
from sr360.io import gpano, xmp
from sr360.io.metadata import PHOTOSHOP, Metadata, read_metadata

JPEG_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif"}
LONGEST_SEGMENT = 65533
LONGEST_PNG_EXIF = 2**20


def export_suffix(original: Path) -> str:
    """JPEG stays JPEG, which is what viewers take. All else becomes lossless."""
    return original.suffix if original.suffix.lower() in JPEG_SUFFIXES else ".png"


@dataclass(frozen=True)
class Export:
    target: Path
    options: dict[str, Any]  # for Pillow
    parts: bytes  # finished segments or chunks, since Pillow passes over some kinds
    lost: list[str]

    def write(self, picture: Picture) -> None:
        buffer = io.BytesIO()
        Image.fromarray(picture).save(buffer, **self.options)
        content = buffer.getvalue()
        header = next(jpeg_parts(content) if self.options["format"] == "JPEG" else png_parts(content))
        with replacing(self.target) as draft, draft.open("wb") as file:
            file.writelines([content[: header.end], self.parts, memoryview(content)[header.end :]])


def _segments(found: Metadata) -> bytes:
    room = LONGEST_SEGMENT - len(JPEG_TAGS[1])
    if len(found.xmp) > room:
        found.xmp = re.sub(rb">\s+<", b"><", found.xmp)  # padding and indents
    if len(found.xmp) > room:
        found.xmp = gpano.alone(found.xmp)
        found.lost.append("XMP other than the GPano tags (no room)")
    found.lost += [f"the {kind} chunk" for kind, _ in found.chunks]
    segments = b""
    for what, code, label, data in (
        ("EXIF", 0xE1, JPEG_TAGS[0], found.exif.block(LONGEST_SEGMENT - len(JPEG_TAGS[0]))),
        ("XMP", 0xE1, JPEG_TAGS[1], found.xmp),
        ("IPTC", 0xED, PHOTOSHOP, found.iptc),
        *(("a comment", 0xFE, b"", comment) for comment in found.comments),
    ):
        if len(label + data) > LONGEST_SEGMENT:
            found.lost.append(f"{what} (no room)")
        elif data:
            segments += struct.pack(">BBH", 0xFF, code, 2 + len(label + data)) + label + data
    return segments


def _chunks(found: Metadata) -> bytes:
    # A profile overrules the claim to be sRGB, and the two may not stand together.
    chunks = [(kind, data) for kind, data in found.chunks if not (kind == "sRGB" and found.profile)]
    chunks += [("tEXt", b"Comment\0" + comment.replace(b"\0", b"")) for comment in found.comments]
    if exif := found.exif.block(LONGEST_PNG_EXIF):
        chunks.append(("eXIf", exif))
    if found.xmp:
        chunks.append(("iTXt", PNG_TAGS[1] + bytes(4) + found.xmp))
    if found.iptc:  # PNG has no chunk for it; this is ImageMagick's form
        digits = found.iptc.hex("\n", -36).encode()
        chunks.append(("tEXt", b"Raw profile type iptc\0\niptc\n%8d\n%b\n" % (len(found.iptc), digits)))
    bodies = (kind.encode() + data for kind, data in chunks)
    return b"".join((len(body) - 4).to_bytes(4) + body + zlib.crc32(body).to_bytes(4) for body in bodies)


def plan_export(original: Path, content: bytes, target: Path, width: int, height: int) -> Export:
    """For a picture of that size, made from the original's `content`."""
    found = read_metadata(original, content)
    found.exif.enlarge(width, height)
    found.xmp, undeclared = xmp.enlarged(found.xmp, width, height)
    space, size = found.profile[16:20], int.from_bytes(found.profile[:4])
    if found.profile and (space != b"RGB " or size > len(found.profile)):
        found.lost.append("the grey colour profile" if space == b"GRAY" else "an unusable colour profile")
        found.profile = b""
    options: dict[str, Any] = {"icc_profile": found.profile}
    if found.dpi and all(0 < side < 2**16 for side in found.dpi):
        options["dpi"] = found.dpi
    if target.suffix.lower() in JPEG_SUFFIXES:
        options, parts = options | {"format": "JPEG", "quality": 95, "subsampling": "4:4:4"}, _segments(found)
    else:
        options, parts = options | {"format": "PNG", "compress_level": 1}, _chunks(found)
    return Export(target, options, parts, list(dict.fromkeys(undeclared + found.lost + found.exif.lost)))
