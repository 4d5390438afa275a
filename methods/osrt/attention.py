"""The distortion-aware attention block (DAAB): window attention whose keys and values are warped by latitude."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from sr360.nn.cache import SizeCached, constant_table

from .condition import Size, condition_layers
from .linear import Linear
from .sampling import CACHED_PIXELS, Samples, displaced, in_cached_pieces

WINDOW = 8
TOKENS = WINDOW**2


class Windows(NamedTuple):
    order: Tensor  # the pixels, window by window; the windows that need a mask come last
    inverse: Tensor
    masks: Tensor  # [masked windows, 1, 64, 64]


@constant_table
def windows(height: int, width: int, shift: int, device: torch.device) -> Windows:
    def cut(image: Tensor) -> Tensor:
        return image.view(height // WINDOW, WINDOW, -1, WINDOW).transpose(1, 2).reshape(-1, TOKENS)

    pixels = cut(torch.arange(height * width).view(height, width).roll((-shift, -shift), (0, 1)))
    # Pixels that the roll carried over an edge may not attend to those that it did not.
    regions = 2 * (pixels // width < shift) + (pixels % width < shift)
    mixed = (regions != regions[:, :1]).any(1)
    order = torch.cat([pixels[~mixed], pixels[mixed]]).flatten()
    masks = -100.0 * (regions[mixed, None, :, None] != regions[mixed, None, None, :])
    return Windows(order.to(device), order.argsort().to(device), masks.to(device))


class WindowAttention(nn.Module):
    bias_rows: Tensor

    def __init__(self, channels: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.relative_position_bias_table = nn.Parameter(torch.empty((2 * WINDOW - 1) ** 2, heads))
        nn.init.trunc_normal_(self.relative_position_bias_table, std=0.02)
        position = torch.arange(TOKENS) // WINDOW * (2 * WINDOW - 1) + torch.arange(TOKENS) % WINDOW
        self.register_buffer("bias_rows", position[:, None] - position + position[-1], persistent=False)
        self.q = Linear(channels, channels)
        self.kv = Linear(channels, 2 * channels)
        self.proj = Linear(channels, channels)

    def bias(self, batch: int) -> Tensor:
        return self.relative_position_bias_table.T[:, self.bias_rows].repeat(1, batch, 1, 1)

    def forward(self, tokens: Tensor, warped: Tensor, bias: Tensor) -> Tensor:
        """Takes and returns [pixels, N, C] in window order."""
        _, batch, channels = tokens.shape
        parts = (self.q(tokens), *self.kv(warped).chunk(2, dim=2))
        shape = (-1, TOKENS, batch * self.heads, channels // self.heads)
        query, key, value = (part.reshape(shape).transpose(1, 2) for part in parts)
        attended = functional.scaled_dot_product_attention(query, key, value, bias)
        projected: Tensor = self.proj(attended.transpose(1, 2).reshape(tokens.shape))
        return projected


class Mlp(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.fc1 = Linear(channels, 2 * channels)
        self.fc2 = Linear(2 * channels, channels)

    def forward(self, tokens: Tensor) -> Tensor:
        mixed: Tensor = self.fc2(functional.gelu(self.fc1(tokens)))
        return mixed


def _drop_stored_tables(module: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """The authors' checkpoints hold a mask for their patch size and an index table. Both are rebuilt here."""
    state.pop(f"{prefix}attn_mask", None)
    state.pop(f"{prefix}attn.relative_position_index", None)


class AttentionBlock(SizeCached):
    def __init__(self, channels: int, heads: int, shifted: bool, drop_rate: float) -> None:
        super().__init__()
        self.shift = WINDOW // 2 if shifted else 0
        self.drop_rate = drop_rate
        self.norm1 = nn.LayerNorm(channels)
        self.attn = WindowAttention(channels, heads)
        self.norm2 = nn.LayerNorm(channels)
        self.mlp = Mlp(channels)
        self.offset_conv = condition_layers(3, channels).append(nn.Conv2d(channels, 2, 1))
        self.register_load_state_dict_pre_hook(_drop_stored_tables)  # type: ignore[no-untyped-call]

    def _warp(self, height: int, width: int, rows: int) -> Samples:
        """Offsets repeat from window to window along a row, so one column of windows gives them all."""
        device = self.norm1.weight.device
        ramp = torch.linspace(-1, 1, WINDOW, device=device).roll(-self.shift)
        cues = (Size(height, width, rows).condition(device), ramp.repeat(height // WINDOW)[:, None], ramp)
        right, down = self.offset_conv(torch.cat(torch.broadcast_tensors(*cues), dim=1))[0].repeat(
            1, 1, width // WINDOW
        )
        samples = displaced(down[..., None], right[..., None], zeros_outside=False)
        order = windows(height, width, self.shift, device).order
        return Samples(samples.pixels.index_select(0, order), samples.weights.index_select(0, order))

    def _survivors(self, tokens: Tensor) -> Tensor | None:
        """Stochastic depth: a factor for each image, by which a branch is dropped or made up for."""
        if not (self.training and self.drop_rate):
            return None
        return functional.dropout(tokens.new_ones(tokens.shape[1], 1), self.drop_rate)

    def forward(self, tokens: Tensor, size: Size) -> Tensor:
        order, inverse, masks = windows(size.height, size.width, self.shift, tokens.device)
        normed, warp = self.norm1(tokens), self.for_size(self._warp, *size)
        bias, survivors = self.attn.bias(tokens.shape[1]), (self._survivors(tokens), self._survivors(tokens))
        finished = []
        for span, mask in _pieces(len(order) // TOKENS, masks):
            warped = Samples(warp.pixels[span], warp.weights[span]).take(normed)
            attended = self.attn(normed.index_select(0, order[span]), warped, bias if mask is None else bias + mask)
            mixed = _added(tokens.index_select(0, order[span]), attended, survivors[0])
            finished.append(_added(mixed, self.mlp(self.norm2(mixed)), survivors[1]))
        return torch.cat(finished).index_select(0, inverse)


def _added(tokens: Tensor, branch: Tensor, factors: Tensor | None) -> Tensor:
    return tokens + (branch if factors is None else branch * factors)


def _pieces(count: int, masks: Tensor) -> Iterator[tuple[slice, Tensor | None]]:
    """Runs of windows, as spans of their pixels, with their masks if they have any."""
    plain, step = count - len(masks), CACHED_PIXELS // TOKENS if in_cached_pieces(masks) else count
    for start in range(0, plain, step):
        yield slice(start * TOKENS, min(start + step, plain) * TOKENS), None
    for start in range(0, len(masks), step):
        yield slice((plain + start) * TOKENS, (plain + start + step) * TOKENS), masks[start : start + step]
