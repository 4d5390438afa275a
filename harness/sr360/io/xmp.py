"""Makes an XMP packet true of the enlarged picture. It is edited as text, so all else stays, well-formed or not."""

import re

from sr360.io import gpano

GAIN_MAP = "the HDR gain map"
# What no longer holds: its name for the user, its namespace, the usual prefix, and its properties (None for all).
STALE = [
    (GAIN_MAP, "ns.adobe.com/hdr-gain-map/", "hdrgm", None),
    (GAIN_MAP, "ns.apple.com/HDRGainMap/", "HDRGainMap", None),
    ("the motion photo's video", "ns.google.com/photos/1.0/camera/", "GCamera", r"(?:MotionPhoto|MicroVideo)\w*"),
    ("the depth map", "ns.google.com/photos/1.0/depthmap/", "GDepth", None),
    ("the depth map", "ns.google.com/photos/dd/", "Device", None),
    ("further pictures", "ns.google.com/photos/1.0/image/", "GImage", None),
    ("the sound", "ns.google.com/photos/1.0/audio/", "GAudio", None),
    ("appended pictures or data", "ns.google.com/photos/1.0/container/", "Container", None),
    ("extended XMP", "ns.adobe.com/xmp/note/", "xmpNote", "HasExtendedXMP"),
    ("the thumbnail", "ns.adobe.com/xap/1.0/", "xmp", "Thumbnails"),
    (None, "ns.adobe.com/tiff/1.0/", "tiff", "Orientation"),  # the pixels are upright
]
QUOTED = r"""\s*=\s*(?:"[^"]*"|'[^']*')"""


def enlarged(packet: bytes, width: int, height: int) -> tuple[bytes, list[str]]:
    """The packet, and what it no longer declares."""
    text, lost = packet.rstrip(b"\0").decode("latin-1"), []
    for what, namespace, usual, properties in STALE:
        declaration = rf"""\sxmlns:([\w.-]+)\s*=\s*["']https?://{re.escape(namespace)}[^"']*["']"""
        prefixes = "|".join(map(re.escape, {usual, *re.findall(declaration, text)}))
        name = f"(?:{prefixes}):" + (properties or r"[\w.-]+")
        element = rf"<({name})(?:\s[^<>]*?)?(?:/>|>.*?</\1\s*>)"
        text, count = re.subn(rf"{element}|\s{name}{QUOTED}", "", text, flags=re.DOTALL)
        if not properties:  # some readers go by the namespace alone
            text = re.sub(declaration, "", text)
        if count and what:
            lost.append(what)
    packet = gpano.with_size(text.encode("latin-1"), width, height)
    for names, pixels in (("ImageWidth|PixelXDimension", width), ("ImageLength|PixelYDimension", height)):
        packet = gpano.value_pattern(f"(?:tiff|exif):(?:{names})").sub(rb"\g<1>%d" % pixels, packet)
    return packet, lost
