"""Bilinear sampling of tokens, which are laid out as [H·W, N, C]."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

# A CPU takes this many pixels through several layers at a time, so that they stay in its cache.
CACHED_PIXELS = 2048


def in_cached_pieces(like: Tensor) -> bool:
    """A compiler fuses layers instead, and would unroll the pieces."""
    return like.is_cpu and not torch.compiler.is_compiling()


class Samples(NamedTuple):
    """The four pixels that each sample mixes, and their weights: both [samples, 4]."""

    pixels: Tensor
    weights: Tensor

    def take(self, tokens: Tensor) -> Tensor:
        # A weighted gather of whole tokens is several times faster than grid_sample on a CPU.
        # It is done in float32, since CUDA has no gradient for its weights in bfloat16.
        table = tokens.flatten(1).float()
        mixed = functional.embedding_bag(self.pixels, table, per_sample_weights=self.weights.float(), mode="sum")
        return mixed.view(-1, *tokens.shape[1:])


def _neighbours(position: Tensor, offset: Tensor, length: int, zeros_outside: bool) -> tuple[Tensor, Tensor]:
    # Whole and fractional parts stay apart, so that precision does not fall with the size of the image.
    whole = offset.detach().floor()
    fraction = offset - whole
    pixels = (position + whole.int())[..., None] + torch.arange(2, dtype=torch.int32, device=offset.device)
    weights = torch.stack([1 - fraction, fraction], dim=-1)
    inside = pixels.clamp(0, length - 1)
    return inside, weights * (pixels == inside) if zeros_outside else weights


def displaced(down: Tensor, right: Tensor, *, zeros_outside: bool) -> Samples:
    """Samples at each pixel's position plus offsets of shape [H, W, taps]. Without zeros, the edge is repeated."""
    height, width, _ = down.shape
    ys, xs = (torch.arange(length, dtype=torch.int32, device=down.device) for length in (height, width))
    rows, row_weights = _neighbours(ys[:, None, None], down.float(), height, zeros_outside)
    columns, column_weights = _neighbours(xs[:, None], right.float(), width, zeros_outside)
    pixels = rows[..., :, None] * width + columns[..., None, :]
    weights = row_weights[..., :, None] * column_weights[..., None, :]
    return Samples(pixels.view(-1, 4), weights.view(-1, 4))


def to_tokens(features: Tensor) -> Tensor:
    return features.permute(2, 3, 0, 1).flatten(0, 1).contiguous()


def to_features(tokens: Tensor, height: int) -> Tensor:
    return torch.unflatten(tokens, 0, (height, -1)).permute(2, 0, 1, 3).contiguous().permute(0, 3, 1, 2)
