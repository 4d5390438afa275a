"""References, and the low-resolution inputs that a protocol makes from them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import PIL
from PIL import Image

from sr360.console import map_with_progress
from sr360.data.panorama import Panorama
from sr360.files import digest
from sr360.images import Picture, read_image, write_png
from sr360.metrics.protocols import Protocol
from sr360.plugins.code import code_digest
from sr360.store import Store


def reference(panorama: Panorama, scale: int) -> Picture:
    """Spare rows are trimmed from both poles, which keeps the equator in place, and spare columns from the right."""
    width, height = panorama.trimmed_size(scale)
    top = (panorama.height - height) // 2
    return read_image(panorama.path)[top : top + height, :width]


def shrink(picture: Picture, scale: int) -> Picture:
    height, width, _ = picture.shape
    return np.asarray(Image.fromarray(picture).resize((width // scale, height // scale), Image.Resampling.BICUBIC))


def make_inputs(panoramas: Sequence[Panorama], scale: int, protocol: Protocol, store: Store) -> list[Path]:
    """A PNG file in the store for each panorama. Its stem is a key for all that shaped it."""
    recipe = digest(scale, protocol.degradation, code_digest(__name__), PIL.__version__)

    def make(panorama: Panorama) -> Path:
        name = f"{digest(panorama.sha256, recipe)}.png"
        return store.file("inputs", name, lambda draft: write_png(draft, shrink(reference(panorama, scale), scale)))

    return map_with_progress(f"Making ×{scale} inputs", make, panoramas)
