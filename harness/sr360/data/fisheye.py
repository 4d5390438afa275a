"""OSRT's degradation: each hemisphere is drawn as a fisheye disc, shrunk there, and projected back.

Coordinates run from −1 to 1 across an image's outer edges. The zeros beyond an edge and the truncation to 8 bits are
the original's, and are kept so that its checkpoints get the inputs they were trained on.
"""

from functools import lru_cache

import numpy as np
from numpy import float32
from numpy.typing import NDArray
from PIL import Image

from sr360.images import Picture
from sr360.metrics.kernels import kernel

DISC_SIDE = 1.875  # in heights of the panorama
DISC_REACH = 1.25  # in quarter turns from its pole
OUTSIDE = 2.0


@kernel
def _sample(picture: Picture, xs: NDArray[float32], ys: NDArray[float32], flip: int) -> Picture:
    height, width, _ = picture.shape
    sampled = np.zeros((*xs.shape, 3), np.uint8)
    for i in range(xs.shape[0]):
        for j in range(xs.shape[1]):
            x, y = ((xs[i, j] + 1) * width - 1) / 2, ((flip * ys[i, j] + 1) * height - 1) / 2
            left, top = int(x + 1) - 1, int(y + 1) - 1
            red = green = blue = 0.0
            for row in range(max(top, 0), min(top + 2, height)):
                for column in range(max(left, 0), min(left + 2, width)):
                    weight = (1 - abs(y - row)) * (1 - abs(x - column))
                    red += weight * picture[row, column, 0]
                    green += weight * picture[row, column, 1]
                    blue += weight * picture[row, column, 2]
            sampled[i, j, 0], sampled[i, j, 1], sampled[i, j, 2] = red + 1e-6, green + 1e-6, blue + 1e-6
    return sampled


def _centres(count: int) -> NDArray[np.float64]:
    return (2 * np.arange(count) + 1) / count - 1


@lru_cache(maxsize=1)
def _disc_in_panorama(side: int) -> tuple[NDArray[float32], NDArray[float32]]:
    """For the south pole."""
    right, down = _centres(side), _centres(side)[:, None]
    radius = np.hypot(right, down)
    return np.where(radius > 1, OUTSIDE, np.arctan2(down, right) / np.pi).astype(float32), (
        1 - DISC_REACH * radius
    ).astype(float32)


def shrink_as_fisheye(picture: Picture, scale: int) -> Picture:
    height, width, _ = picture.shape
    side, ys, angles = round(DISC_SIDE * height), _centres(height // scale), np.pi * _centres(width // scale)
    halves = []
    for pole, rows in ((-1, ys[ys < 0]), (1, ys[ys >= 0])):
        disc = Image.fromarray(_sample(np.array(picture), *_disc_in_panorama(side), pole))
        small = np.array(disc.resize((side // scale, side // scale), Image.Resampling.BICUBIC))
        radius = (1 - np.abs(rows[:, None])) / DISC_REACH
        halves.append(
            _sample(small, (radius * np.cos(angles)).astype(float32), (radius * np.sin(angles)).astype(float32), 1)
        )
    return np.concatenate(halves)
