"""GPano, the XMP tags by which viewers know a sphere. They are written as attributes or as elements."""

import re


def _pattern(tag: str) -> re.Pattern[bytes]:
    return re.compile(rb"((?<!/)GPano:%b\s*(?:=\s*[\"']|>)\s*)([\w.]+)" % tag.encode())


def read_tag(xmp: bytes, tag: str) -> str | None:
    match = _pattern(tag).search(xmp)
    return match[2].decode() if match else None


def coverage(xmp: bytes, side: str) -> float:
    """The share of the full sphere's `Width` or `Height` that the picture shows."""
    part, whole = (read_tag(xmp, f"{kind}{side}Pixels") or "" for kind in ("CroppedAreaImage", "FullPano"))
    try:
        return float(part) / float(whole)
    except (ValueError, ZeroDivisionError):
        return 1.0  # most panoramas have no such tags


def with_size(xmp: bytes, width: int, height: int) -> bytes:
    """For a whole sphere. Tags that are absent stay absent."""
    sizes = {"CroppedAreaLeft": 0, "CroppedAreaTop": 0}
    for kind in ("CroppedAreaImage", "FullPano"):
        sizes |= {f"{kind}Width": width, f"{kind}Height": height}
    for tag, pixels in sizes.items():
        xmp = _pattern(f"{tag}Pixels").sub(rb"\g<1>%d" % pixels, xmp)
    return xmp
