"""References, and the low-resolution inputs that a protocol makes from them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from sr360.console import map_with_progress, say
from sr360.data.panorama import Panorama
from sr360.errors import InputError
from sr360.files import digest
from sr360.images import Picture
from sr360.io.png import write_png
from sr360.metrics.protocols import PROTOCOLS, Protocol
from sr360.plugins.code import harness_digest
from sr360.store import Store


def reference(panorama: Panorama, scale: int) -> Picture:
    """Spare rows are trimmed from both poles, which keeps the equator in place, and spare columns from the right."""
    width, height = panorama.trimmed_size(scale)
    top = (panorama.height - height) // 2
    return panorama.read()[top : top + height, :width]


def downscale(picture: Picture, scale: int) -> Picture:
    height, width, _ = picture.shape
    return np.asarray(Image.fromarray(picture).resize((width // scale, height // scale), Image.Resampling.BICUBIC))


def _ready_made(panorama: Panorama, scale: int) -> Picture:
    small = panorama.read_input(scale)
    height, width, _ = small.shape
    if not (width * scale, height * scale) == panorama.size == panorama.trimmed_size(scale):
        raise InputError(
            f"{panorama.inputs[scale]} is {width}×{height}, which is not {panorama.path} shrunk by {scale}."
        )
    return small


def downscaled(panorama: Panorama, scale: int, protocol: Protocol, hr: Picture | None = None) -> Picture:
    """`hr` is its reference, if that is decoded already."""
    if protocol.degradation == "ready-made":
        return _ready_made(panorama, scale)
    hr = reference(panorama, scale) if hr is None else hr
    if protocol.degradation == "fisheye":
        from sr360.data.fisheye import downscale_as_fisheye  # numba is slow to import

        return downscale_as_fisheye(hr, scale)
    return downscale(hr, scale)


def require_inputs(panoramas: Sequence[Panorama], scale: int, protocol: Protocol) -> None:
    lacking = [panorama.name for panorama in panoramas if scale not in panorama.inputs]
    if protocol.degradation == "ready-made" and lacking:
        raise InputError(
            f"The protocol '{protocol.name}' runs on a dataset's own low-resolution files, and {len(lacking)} of "
            f"{len(panoramas)} images have none for ×{scale}, such as '{lacking[0]}'. Use odisr, sun360, a folder with "
            f"HR/ and LR/X{scale}/, or another protocol."
        )


def has_unused_inputs(panoramas: Sequence[Panorama], scales: Sequence[int], protocol: Protocol) -> bool:
    return protocol.degradation != "ready-made" and any(scale in each.inputs for each in panoramas for scale in scales)


def tell_unused_inputs(panoramas: Sequence[Panorama], scales: Sequence[int], protocol: Protocol) -> None:
    if has_unused_inputs(panoramas, scales, protocol):
        takers = " or ".join(name for name, other in PROTOCOLS.items() if other.degradation == "ready-made")
        say(
            f"The dataset's own low-resolution files are not used: the protocol '{protocol.name}' makes its inputs "
            f"itself. --protocol {takers} takes them.",
            "yellow",
        )


def make_inputs(panoramas: Sequence[Panorama], scale: int, protocol: Protocol, store: Store) -> list[Path]:
    """A PNG file in the store for each panorama. Its stem is a key for all that shaped it."""
    require_inputs(panoramas, scale, protocol)
    recipe = digest(scale, protocol.degradation, harness_digest())

    def make(panorama: Panorama) -> Path:
        given = panorama.input_sha256(scale) if protocol.degradation == "ready-made" else None
        name = f"{digest(panorama.sha256, given, recipe)}.png"
        return store.file("inputs", name, lambda draft: write_png(draft, downscaled(panorama, scale, protocol)))

    return map_with_progress(f"Making ×{scale} inputs", make, panoramas)
