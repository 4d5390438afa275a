"""Fused numba kernels. They release the GIL, and take images as C-contiguous [H, W·channels] arrays.

Indices are unsigned wherever a loop must vectorise: numba tests signed ones for wrap-around.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy import float32, uint64
from numpy.typing import NDArray

from sr360.metrics.definitions import GAUSSIAN, PEAK, TWICE_C1, TWICE_C2, WINDOW

Function = TypeVar("Function", bound=Callable[..., Any])
Rows = NDArray[Any]

# Values filtered at a time. The ring of eleven rows of four maps then stays near the first-level cache.
TILE = 256
LINE = TILE + 32  # room for the window's ten further pixels of three channels


def kernel(function: Function) -> Function:
    return cast(Function, numba.njit(nogil=True, fastmath=True, cache=True, error_model="numpy")(function))


@kernel
def squared_errors(a: Rows, b: Rows) -> NDArray[np.float64]:
    """The mean of each row."""
    means = np.empty(len(a))
    for y in range(len(a)):
        total = 0.0
        for x in range(a.shape[1]):
            total += np.float64(float32(a[y, x]) - float32(b[y, x])) ** 2
        means[y] = total / a.shape[1]
    return means


@kernel
def similarities(a: Rows, b: Rows, channels: int) -> NDArray[np.float64]:
    """The mean of each row of the SSIM map's valid region.

    Each row of a tile is filtered across into a ring of the last eleven rows, and the ring is filtered down.
    """
    width, step = a.shape[1] - (WINDOW - 1) * channels, uint64(channels)
    sums = np.zeros(len(a) - WINDOW + 1)
    line = np.zeros(4 * LINE, float32)
    ring = np.zeros(WINDOW * 4 * TILE, float32)
    # The ring stays in place and the weights turn.
    turning = np.concatenate((GAUSSIAN, GAUSSIAN))
    for left in range(0, width, TILE):
        count = min(TILE, width - left)
        for y in range(len(a)):
            for x in range(uint64(count + (WINDOW - 1) * channels)):
                p, q = float32(a[y, uint64(left) + x]), float32(b[y, uint64(left) + x])
                # Centring the sum keeps float32 precise enough for its variance.
                s, d = p + q - float32(PEAK), p - q
                line[x], line[x + uint64(LINE)] = s, d
                line[x + uint64(2 * LINE)], line[x + uint64(3 * LINE)] = s * s, d * d
            for plane in range(4):
                source, target = uint64(plane * LINE), uint64((y % WINDOW * 4 + plane) * TILE)
                for x in range(uint64(count)):
                    across = float32(0)
                    for tap in range(WINDOW):
                        across += GAUSSIAN[tap] * line[source + x + uint64(tap) * step]
                    ring[target + x] = across
            if y < WINDOW - 1:
                continue
            turn, total = uint64(WINDOW - 1 - y % WINDOW), float32(0)
            for x in range(uint64(count)):
                s = d = ss = dd = float32(0)
                for slot in range(WINDOW):
                    weight, at = turning[turn + uint64(slot)], x + uint64(slot * 4 * TILE)
                    s += weight * ring[at]
                    d += weight * ring[at + uint64(TILE)]
                    ss += weight * ring[at + uint64(2 * TILE)]
                    dd += weight * ring[at + uint64(3 * TILE)]
                light, light_gap = (s + float32(PEAK)) ** 2 + float32(TWICE_C1), d * d
                spread, spread_gap = ss - s * s + float32(TWICE_C2), dd - d * d
                total += (light - light_gap) * (spread - spread_gap) / ((light + light_gap) * (spread + spread_gap))
            sums[y - WINDOW + 1] += total
    sums /= width
    return sums


@kernel
def cut_view(a: Rows, b: Rows, coordinates: NDArray[float32], first_row: int, direction: int, turn: float) -> Rows:
    """The same bilinear view of two RGB panoramas, rounded to 8 bits, as [2, side, side·3].

    Beyond a pole lies the same row, half a turn away.
    """
    height, width, side = len(a), a.shape[1] // 3, coordinates.shape[1]
    flat_a, flat_b = a.reshape(-1), b.reshape(-1)
    view = np.empty((2, side, side * 3), np.uint8)
    for i in range(side):
        for j in range(side):
            row, column = first_row + direction * coordinates[0, i, j], coordinates[1, i, j] + turn
            y, x = int(row + 1) - 1, int(column + 1) - 1
            down, right = float32(row - y), float32(column - x)
            upper_x = x + width // 2 if y < 0 else x
            lower_x = x + width // 2 if y + 1 >= height else x
            upper, lower = max(y, 0) * width, min(y + 1, height - 1) * width
            k0, k1 = _at(upper, upper_x, width), _at(upper, upper_x + 1, width)
            k2, k3 = _at(lower, lower_x, width), _at(lower, lower_x + 1, width)
            w1, w2, w3 = right * (float32(1) - down), (float32(1) - right) * down, right * down
            w0 = float32(1) - w1 - w2 - w3
            for c in range(uint64(3)):
                from_a = w0 * flat_a[k0 + c] + w1 * flat_a[k1 + c] + w2 * flat_a[k2 + c] + w3 * flat_a[k3 + c]
                from_b = w0 * flat_b[k0 + c] + w1 * flat_b[k1 + c] + w2 * flat_b[k2 + c] + w3 * flat_b[k3 + c]
                view[0, i, uint64(3 * j) + c] = np.int32(from_a + float32(0.5))
                view[1, i, uint64(3 * j) + c] = np.int32(from_b + float32(0.5))
    return view


@kernel
def _at(row_start: int, x: int, width: int) -> uint64:
    return uint64(3 * (row_start + (x + width if x < 0 else x - width if x >= width else x)))
