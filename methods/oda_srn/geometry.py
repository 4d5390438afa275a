"""Where the distortion-offset upsampler samples. All of it follows from the size, the scale and γ."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sr360 import sphere
from sr360.nn.cache import constant_table


@dataclass(frozen=True)
class Geometry:
    cues: Tensor  # [H, scale, 3]: R(x), R(y) and δ for each output row and column phase
    shifts: Tensor  # [H]: how many rows the window moves south
    polar_rows: int  # input rows at each pole that make output whose window moves by more than one row


@constant_table
def geometry(input_height: int, scale: int, gamma: float, device: torch.device) -> Geometry:
    height = input_height * scale
    zoom = sphere.row_weights(height)
    shifts = np.sign(sphere.latitudes(height)) * gamma / zoom
    phases = (np.arange(scale) + 0.5) / scale - 0.5
    cues = np.stack(np.broadcast_arrays(phases, np.tile(phases, input_height)[:, None], zoom[:, None]), axis=2)
    far = int((np.abs(shifts[: height // 2]) > 1).sum())
    return Geometry(
        cues=torch.tensor(cues, dtype=torch.float32, device=device),
        shifts=torch.tensor(shifts, dtype=torch.float32, device=device),
        # The reconstruction reaches one row further.
        polar_rows=math.ceil((far + 1) / scale) if far else 0,
    )


@dataclass(frozen=True)
class Windows:
    """The three rows of the window of each of R output rows, as positions between two enlarged rows."""

    source: slice  # the input rows that are read
    above: Tensor  # [3R] rows of the enlarged `source`
    below: Tensor
    above_weight: Tensor  # [3R, 1, 1], zero outside the image
    below_weight: Tensor


@constant_table
def windows(input_height: int, scale: int, gamma: float, start: int, stop: int, device: torch.device) -> Windows:
    height = input_height * scale
    shifts = geometry(input_height, scale, gamma, torch.device("cpu")).shifts[start:stop].double()
    positions = ((torch.arange(start, stop) + shifts)[:, None] + torch.arange(-1, 2)).flatten()
    rows = positions.floor().long() + torch.arange(2)[:, None]
    inside = rows.clamp(0, height - 1)
    weights = ((1 - (positions - rows).abs()) * (rows == inside)).float().to(device)[..., None, None]
    first, last = int(inside.min()) // scale, int(inside.max()) // scale
    above, below = (inside - first * scale).to(device)
    return Windows(slice(first, last + 1), above, below, weights[0], weights[1])


@constant_table
def landing(scale: int, moves: int, device: torch.device) -> Tensor:
    """Along one axis, the input pixel and sub-pixel on which each chain of taps lands, as a table of 0 and 1.

    Axes: output phase, reconstruction tap, window move (−moves…moves), expert tap, input neighbour, sub-pixel.
    """
    phase, outer, move, inner = np.ix_(range(scale), range(-1, 2), range(-moves, moves + 1), range(-1, 2))
    reach = math.ceil((2 + moves) / scale)
    table = np.eye((2 * reach + 1) * scale)[phase + outer + move + inner + reach * scale]
    return torch.unflatten(torch.tensor(table, dtype=torch.float32, device=device), -1, (-1, scale))
