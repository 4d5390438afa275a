"""A protocol fixes how inputs are made and how outputs are scored. Any change to one raises its version."""

from dataclasses import dataclass
from typing import Literal

from sr360.errors import unknown_name

Degradation = Literal["bicubic"]


@dataclass(frozen=True)
class Protocol:
    name: str
    version: int
    degradation: Degradation
    summary: str


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (Protocol("paper", 1, "bicubic", "inputs shrunk with Pillow's bicubic; RGB, nothing cropped"),)
}


def find_protocol(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise unknown_name("protocol", name, PROTOCOLS)
    return PROTOCOLS[name]
