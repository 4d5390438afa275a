"""OSRT's degradation: each hemisphere is drawn as a fisheye disc, shrunk there, and projected back.

Coordinates run from −1 to 1 across an image's outer edges. The zeros beyond an edge and the truncation to 8 bits are
the original's, and are kept so that its checkpoints get the inputs they were trained on.
"""

from functools import lru_cache

import numpy as np
from numpy import float32, uint64
from numpy.typing import NDArray
from PIL import Image

from sr360.images import Picture
from sr360.metrics.kernels import kernel

DISC_SIDE = 1.875  # in heights of the panorama
DISC_REACH = 1.25  # in quarter turns from its pole
OUTSIDE = 2.0


@kernel
def _interpolate(padded: Picture, xs: NDArray[float32], ys: NDArray[float32], flip: int) -> Picture:
    """Bilinear, from a picture with a black border of one pixel. Points that lie further out stay black."""
    height, width = len(padded) - 2, padded.shape[1] - 2
    flat, stride = padded.reshape(-1), uint64(3 * (width + 2))
    sampled = np.zeros((*xs.shape, 3), np.uint8)
    for i in range(xs.shape[0]):
        for j in range(xs.shape[1]):
            if abs(xs[i, j]) > 1 or abs(ys[i, j]) > 1:
                continue
            x, y = ((xs[i, j] + 1.0) * width + 1) / 2, ((flip * ys[i, j] + 1.0) * height + 1) / 2
            right, down = x - int(x), y - int(y)
            for channel in range(uint64(3)):
                above = uint64(int(y)) * stride + uint64(3 * int(x)) + channel
                below = above + stride
                upper = flat[above] + right * (float(flat[above + uint64(3)]) - flat[above])
                lower = flat[below] + right * (float(flat[below + uint64(3)]) - flat[below])
                sampled[i, j, channel] = int(upper + down * (lower - upper))
    return sampled


def _bordered(picture: Picture) -> Picture:
    return np.pad(picture, ((1, 1), (1, 1), (0, 0)))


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


def downscale_as_fisheye(picture: Picture, scale: int) -> Picture:
    height, width, _ = picture.shape
    side, ys, angles = round(DISC_SIDE * height), _centres(height // scale), np.pi * _centres(width // scale)
    bordered, halves = _bordered(picture), []
    for pole, rows in ((-1, ys[ys < 0]), (1, ys[ys >= 0])):
        disc = Image.fromarray(_interpolate(bordered, *_disc_in_panorama(side), pole))
        small = _bordered(np.asarray(disc.resize((side // scale, side // scale), Image.Resampling.BICUBIC)))
        radius = (1 - np.abs(rows[:, None])) / DISC_REACH
        halves.append(
            _interpolate(small, (radius * np.cos(angles)).astype(float32), (radius * np.sin(angles)).astype(float32), 1)
        )
    return np.concatenate(halves)
