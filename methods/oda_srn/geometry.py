"""Where the distortion-offset upsampler samples. All of it follows from the size, the scale and γ."""

import math
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sr360 import sphere
from sr360.nn.cache import constant_table

STEPS = range(-1, 2)  # the taps of a 3×3 kernel along one axis, and the whole rows by which a window can move


@dataclass(frozen=True)
class Geometry:
    """A landing table holds 1 at the input neighbour and sub-pixel on which a chain of taps ends, and 0 elsewhere."""

    cues: Tensor  # [H, scale, 3]: R(x), R(y) and δ for each output row and column phase
    moves: Tensor  # [H, 3]: each output row's move, as a blend of one row north, none and one row south
    column_landing: Tensor  # [output phase, reconstruction tap, expert tap, input neighbour, sub-pixel]
    runs: list[int]  # the lengths of runs of input rows that land alike: all but those at the edges do
    row_landings: Tensor  # [run, output phase, reconstruction tap, move, expert tap, input neighbour, sub-pixel]


@constant_table
def geometry(input_height: int, scale: int, gamma: float, device: torch.device) -> Geometry:
    height = input_height * scale
    zoom = sphere.row_weights(height)
    phases = (np.arange(scale) + 0.5) / scale - 0.5
    cues = np.stack(np.broadcast_arrays(phases, np.tile(phases, input_height)[:, None], zoom[:, None]), axis=2)
    # Unbounded, γ/δ would fetch a pole's row from far away.
    southward = np.sign(sphere.latitudes(height)) * (gamma / zoom).clip(-1, 1)
    moves = (1 - np.abs(southward[:, None] - np.array(STEPS))).clip(min=0)

    phase, outer, inner = np.ix_(range(scale), STEPS, STEPS)
    columns = _landing(phase + outer + inner, scale, reach=2)

    row, phase, outer, move, inner = np.ix_(range(input_height), range(scale), STEPS, STEPS, STEPS)
    # Each clip repeats the edge rows: first for the reconstruction, then for the window.
    filtered = (row * scale + phase + outer).clip(0, height - 1)
    ends = (filtered + move + inner).clip(0, height - 1) - row * scale
    runs = [list(run) for _, run in groupby(ends, key=lambda offsets: offsets.tobytes())]
    rows = _landing(np.stack([run[0] for run in runs]), scale, reach=3)

    def tensor(table: NDArray[np.float64]) -> Tensor:
        return torch.tensor(table, dtype=torch.float32, device=device)

    return Geometry(tensor(cues), tensor(moves), tensor(columns), [len(run) for run in runs], tensor(rows))


def _landing(offsets: NDArray[np.int_], scale: int, reach: int) -> NDArray[np.float64]:
    """Offsets count enlarged pixels from an input pixel's first, and end at most `reach` outside that input pixel."""
    margin = math.ceil(reach / scale)
    table: NDArray[np.float64] = np.eye((2 * margin + 1) * scale)[offsets + margin * scale]
    return table.reshape(*offsets.shape, -1, scale)
