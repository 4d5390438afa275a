"""Pillow's 8-bit bicubic enlargement, bit for bit, on any device."""

import numpy as np
import torch
from torch import Tensor, nn

from sr360.nn.cache import constant_table
from sr360.nn.pixels import to_levels

TAPS = 4
FRACTION_BITS = 22


@constant_table
def _filter(length: int, scale: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """For every enlarged position, the four source positions and their fixed-point weights, as [4, length·scale]."""
    centres = (np.arange(length * scale) + 0.5) / scale
    sources = np.floor(centres - 1.5) + np.arange(TAPS)[:, None]
    distance = np.abs(sources + 0.5 - centres)
    near = (1.5 * distance - 2.5) * distance**2 + 1
    far = -0.5 * (((distance - 5) * distance + 8) * distance - 4)
    # Pillow leaves out the taps beyond an edge and renormalises the rest.
    weights = np.where(distance < 1, near, far) * ((sources >= 0) & (sources < length))
    fixed = weights / weights.sum(0) * 2**FRACTION_BITS
    return (
        torch.tensor(sources.clip(0, length - 1), dtype=torch.int64, device=device),
        torch.tensor(np.trunc(fixed + np.copysign(0.5, fixed)), dtype=torch.int32, device=device),
    )


def _enlarge_rows(levels: Tensor, scale: int) -> Tensor:
    """Enlarges the first axis of a four-dimensional int32 tensor."""
    sources, weights = _filter(len(levels), scale, levels.device)
    levels = levels.contiguous()
    total = levels.new_full((len(levels) * scale, *levels.shape[1:]), 2 ** (FRACTION_BITS - 1))
    for source, weight in zip(sources, weights, strict=True):
        total.addcmul_(levels.index_select(0, source), weight.view(-1, 1, 1, 1))
    return total.bitwise_right_shift_(FRACTION_BITS).clamp_(0, 255)


class Bicubic(nn.Module):
    """Rounds a 0–1 image to 8 bits and enlarges it as `Image.resize` does: across, round, down, round."""

    def __init__(self, scale: int) -> None:
        super().__init__()
        self.scale = scale

    def forward(self, image: Tensor) -> Tensor:
        wide = _enlarge_rows(to_levels(image).int().permute(3, 2, 0, 1), self.scale)  # [W, h, N, C]
        return _enlarge_rows(wide.transpose(0, 1), self.scale).permute(2, 3, 0, 1) / 255

    def published_macs(self, image: Tensor) -> int:
        return TAPS * image.numel() * (self.scale + self.scale**2)
