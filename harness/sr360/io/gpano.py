"""GPano, the XMP tags by which viewers know a sphere. They are written as attributes or as elements."""

import re


def value_pattern(name: str) -> re.Pattern[bytes]:
    """Finds a property that holds a word or a number: first what leads up to the value, then the value."""
    return re.compile(rb"((?<!/)%b\s*(?:=\s*[\"']|>)\s*)([\w.]+)" % name.encode())


def read_tag(xmp: bytes, tag: str) -> str | None:
    match = value_pattern(f"GPano:{tag}").search(xmp)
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
        xmp = value_pattern(f"GPano:{tag}Pixels").sub(rb"\g<1>%d" % pixels, xmp)
    return xmp


def alone(xmp: bytes) -> bytes:
    """A packet of nothing but the GPano tags."""
    tags = dict(re.findall(rb"(?<!/)(GPano:\w+)\s*(?:=\s*[\"']|>)([^\"'<]*)", xmp))
    return (
        b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        b'<rdf:Description rdf:about="" xmlns:GPano="http://ns.google.com/photos/1.0/panorama/" %b/>'
        b"</rdf:RDF></x:xmpmeta>" % b" ".join(b'%b="%b"' % tag for tag in tags.items())
    )
