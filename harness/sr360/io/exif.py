"""Copies EXIF value by value, as bytes.

Pillow would write each tag in the type it expects: it fails on others, and turns accents into question marks.
"""

import struct
from dataclasses import dataclass, field
from typing import NamedTuple

from PIL.ExifTags import IFD, TAGS, Base

from sr360.images import TIFF, TIFF_STORAGE

LONG = 4
TYPE_SIZES = dict(enumerate((1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4), start=1)) | {16: 8, 17: 8, 18: 8, 129: 1}
FIRST, HEADER_SIZE = 0, 8
PARENTS: dict[int, int] = {IFD.Interop: IFD.Exif, IFD.Exif: FIRST, IFD.GPSInfo: FIRST}
STALE: dict[int, str] = {
    Base.SubIFDs: "further pictures",
    Base.ImageResources: "Photoshop's settings",
    37724: "Photoshop's layers",
    **dict.fromkeys((37396, Base.SubjectLocation), "the subject's position"),
    **dict.fromkeys((Base.FocalPlaneXResolution, Base.FocalPlaneYResolution), "the focal plane's resolution"),
}


class Value(NamedTuple):
    kind: int
    items: int
    data: bytes | memoryview
    place: int = 0  # where it must stay: a maker note's pointers may count from the start of the block


@dataclass
class Exif:
    order: str = "<"
    directories: dict[int, dict[int, Value]] = field(default_factory=lambda: {FIRST: {}})
    lost: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, block: bytes) -> "Exif":
        """What can be read of an EXIF block, or of a whole TIFF file."""
        while block.startswith(b"Exif\0\0"):
            block = block[6:]
        exif = cls("<" if block.startswith(b"II") else ">")
        if block.startswith(TIFF):
            exif._read_directory(block, FIRST, exif._number(block[8:16] if b"+" in block[:4] else block[4:8]))
        elif block:
            exif.lost.append("damaged EXIF")
        return exif

    def _number(self, data: bytes | memoryview) -> int:
        return int.from_bytes(data, "little" if self.order == "<" else "big")

    def _read_directory(self, block: bytes, name: int, start: int) -> None:
        head, word, layout = (8, 8, "HHQ8s") if b"+" in block[:4] else (2, 4, "HHI4s")
        entry, values = struct.Struct(self.order + layout), self.directories.setdefault(name, {})
        end = start + head + entry.size * self._number(block[start : start + head])
        if start < HEADER_SIZE or end > len(block):
            self.lost.append("damaged EXIF")
        if start < HEADER_SIZE:
            return
        for position in range(start + head, min(end, len(block) - entry.size + 1), entry.size):
            tag, kind, items, inline = entry.unpack_from(block, position)
            size = TYPE_SIZES.get(kind, 0) * items
            place = self._number(inline) if size > word else position + entry.size - word
            data = memoryview(block)[place : place + size]
            if kind not in TYPE_SIZES or len(data) < size:
                self.lost.append("damaged EXIF")
            elif PARENTS.get(tag) == name and tag not in self.directories:
                self._read_directory(block, tag, self._number(data[:word]))
            elif tag not in PARENTS:
                pinned = tag == Base.MakerNote and size > word and place >= HEADER_SIZE
                values.setdefault(tag, Value(kind, items, data, place if pinned else 0))
        if name == FIRST and self._number(block[end : end + word]):
            self.lost.append("further frames" if {Base.StripOffsets, Base.TileOffsets} & {*values} else "the thumbnail")

    def take(self, tag: int) -> bytes:
        value = self.directories[FIRST].pop(tag, None)
        return bytes(value.data) if value else b""

    def enlarge(self, width: int, height: int) -> None:
        """Leaves what is true of an upright picture of this size."""
        sizes = {Base.ImageWidth: width, Base.ImageLength: height}
        sizes |= {Base.ExifImageWidth: width, Base.ExifImageHeight: height}
        if self._number(self.take(Base.Orientation)) > 8:
            self.lost.append("an invalid orientation")
        for values in (self.directories[FIRST], self.directories.get(IFD.Exif, {})):
            values.update({tag: self._long(pixels) for tag, pixels in sizes.items() if tag in values})
            self.lost += [what for tag, what in STALE.items() if values.pop(tag, None)]
            for tag in TIFF_STORAGE:
                values.pop(tag, None)

    def _long(self, number: int) -> Value:
        return Value(LONG, 1, struct.pack(self.order + "I", number))

    def block(self, limit: int) -> bytes:
        """The longest values are left out until it has at most `limit` bytes."""
        costs = sorted(
            (12 + value.place + (len(value.data) + 1 if len(value.data) > 4 else 0), name, tag)
            for name, values in self.directories.items()
            for tag, value in values.items()
        )
        size = HEADER_SIZE + 20 * len(self.directories)
        for cost, name, tag in costs:
            if (size := size + cost) > limit:
                del self.directories[name][tag]
                self.lost.append(f"EXIF's {TAGS.get(tag, 'private tags')} (no room)")
        return self._written() if any(self.directories.values()) else b""

    def _written(self) -> bytes:
        block = bytearray(HEADER_SIZE)

        def append(data: bytes | memoryview) -> int:
            block.extend(bytes(len(block) % 2) + data)
            return len(block) - len(data)

        def write(name: int) -> int:
            children = [child for child, parent in PARENTS.items() if parent == name and child in self.directories]
            values = self.directories[name] | {child: self._long(write(child)) for child in children}
            table = [struct.pack(self.order + "H", len(values))]
            for tag, (kind, items, data, place) in sorted(values.items()):
                if len(data) > 4:
                    data = self._long(place if values[tag] is note else append(data)).data
                table.append(struct.pack(self.order + "HHI4s", tag, kind, items, bytes(data)))
            return append(b"".join(table) + bytes(4))

        note = next((value for values in self.directories.values() for value in values.values() if value.place), None)
        if note:
            block += bytes(note.place - HEADER_SIZE) + note.data
        block[:HEADER_SIZE] = struct.pack(self.order + "2sHI", b"II" if self.order == "<" else b"MM", 42, write(FIRST))
        return bytes(block)
