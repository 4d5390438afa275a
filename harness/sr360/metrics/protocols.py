"""A protocol fixes how inputs are made and how outputs are scored. Any change to one raises its version."""

from dataclasses import dataclass
from typing import Literal

from sr360.errors import unknown_name

Degradation = Literal["bicubic", "fisheye", "ready-made"]


@dataclass(frozen=True)
class Protocol:
    """`luma` and `border` apply to the two panorama scores. Viewports are whole and RGB under every protocol."""

    name: str
    version: int
    degradation: Degradation
    summary: str
    luma: tuple[float, float, float] | None = None  # Y is 16 plus these times 8-bit R, G and B, unrounded
    border: int = 0


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        Protocol("paper", 1, "bicubic", "inputs shrunk with Pillow's bicubic; RGB, nothing cropped"),
        Protocol("osrt", 1, "fisheye", "inputs shrunk as two fisheye views; RGB, nothing cropped"),
        Protocol(
            "bposr",
            1,
            "ready-made",
            "the dataset's own inputs; WS scores on BT.601 Y without a border of 4, viewports on RGB",
            luma=(65.481 / 255, 128.553 / 255, 24.966 / 255),
            border=4,
        ),
        Protocol(
            "launet",
            1,
            "ready-made",
            "the dataset's own inputs; WS scores on LAU-Net's Y, viewports on RGB",
            luma=(0.257, 0.507, 0.098),
        ),
    )
}


def find_protocol(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise unknown_name("protocol", name, PROTOCOLS)
    return PROTOCOLS[name]
