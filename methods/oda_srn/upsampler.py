"""The distortion-offset upsampler (DOU) with the reconstruction layer. Columns wrap; rows are padded with zeros.

Routing depends on position alone, so the two are linear in the features. Away from the poles they fold into one small
kernel for each input row, and the C×H×W feature map is never made.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sr360.nn.cache import SizeCached
from sr360.nn.layers import DAMPED, conv, subpixel_conv

from .geometry import geometry, landing, windows

ROUTER_WIDTH = 64


def wrap(features: Tensor) -> Tensor:
    return torch.cat([features[..., -1:], features, features[..., :1]], dim=3)


class ShuffleUpsampler(nn.Module):
    """The ablation without DOU: a 1×1 convolution, a pixel shuffle and the reconstruction."""

    def __init__(self, channels: int, scale: int) -> None:
        super().__init__()
        self.scale = scale
        self.expand = subpixel_conv(channels, channels, scale, size=1)
        self.reconstruction = conv(channels, 3, gain=DAMPED)

    def enlarge(self, features: Tensor) -> Tensor:
        return functional.pixel_shuffle(self.expand(features), self.scale)

    def reconstruct(self, enlarged: Tensor) -> Tensor:
        return functional.conv2d(wrap(enlarged), self.reconstruction.weight, self.reconstruction.bias, padding=(1, 0))

    def forward(self, features: Tensor) -> Tensor:
        return self.reconstruct(self.enlarge(features))


class OffsetUpsampler(ShuffleUpsampler, SizeCached):
    def __init__(self, channels: int, scale: int, experts: int, gamma: float) -> None:
        super().__init__(channels, scale)
        self.gamma = gamma
        self.experts = nn.Parameter(torch.randn(experts, channels, 3, 3) * (2 / 9) ** 0.5)
        self.router = nn.Sequential(
            nn.Linear(3, ROUTER_WIDTH), nn.ReLU(), nn.Linear(ROUTER_WIDTH, experts), nn.Softmax(dim=-1)
        )

    def forward(self, features: Tensor) -> Tensor:
        height = features.shape[2]
        polar = geometry(height, self.scale, self.gamma, features.device).polar_rows
        if 2 * polar >= height:
            return self.literal(features, 0, height * self.scale)
        middle = self._apply_folded(features, self.for_size(self._fold, height), polar)
        if not polar:
            return middle
        north = self.literal(features, 0, polar * self.scale)
        south = self.literal(features, (height - polar) * self.scale, height * self.scale)
        return torch.cat([north, middle, south], dim=2)

    def literal(self, features: Tensor, start: int, stop: int) -> Tensor:
        """Output rows `start` to `stop`, computed layer by layer from the input rows that they read."""
        _, channels, height, width = features.shape
        first, last = max(start - 1, 0), min(stop + 1, height * self.scale)
        window = windows(height, self.scale, self.gamma, first, last, features.device)
        enlarged = self.enlarge(features[:, :, window.source]).permute(0, 2, 3, 1)  # NHWC, where rows are contiguous
        moved = enlarged.index_select(1, window.above) * window.above_weight
        moved = moved.addcmul(enlarged.index_select(1, window.below), window.below_weight)
        moved = wrap(moved.permute(0, 3, 1, 2))
        routing = self.router(geometry(height, self.scale, self.gamma, features.device).cues[first:last])
        shares = routing.permute(2, 0, 1).repeat(1, 1, width)
        filtered = [
            functional.conv2d(moved, expert[:, None], stride=(3, 1), groups=channels) * share
            for expert, share in zip(self.experts, shares, strict=True)
        ]
        return self.reconstruct(sum(filtered[1:], filtered[0]))[:, :, start - first : stop - first]

    def _fold(self, height: int) -> Tensor:
        """One kernel for each input row away from the poles: [row neighbour, row, 3·(C + 1), 3·scale²].

        Axes below: o colour; c, k channel after and before the 1×1 convolution; e expert; i, j reconstruction tap;
        a, b expert tap; t window move; p, q output phase; u, v sub-pixel; y, x input neighbour; r input row.
        """
        scale, device = self.scale, self.experts.device
        assert self.expand.bias is not None
        # The bias rides along as the weight of a channel of ones.
        expand = torch.cat([self.expand.weight.flatten(1), self.expand.bias[:, None]], dim=1)
        taps = torch.einsum("ocij,ecab->oijeabc", self.reconstruction.weight, self.experts)
        chains = torch.einsum("oijeabc,cuvk->oijeabuvk", taps, expand.unflatten(0, (-1, scale, scale)))
        chains = torch.einsum("oijeabuvk,qjbxv->oijeauqxk", chains, landing(scale, 0, device)[:, :, 0])
        basis = torch.einsum("oijeauqxk,pitayu->pqijetoyxk", chains, landing(scale, 1, device))

        place = geometry(height, scale, self.gamma, device)
        interpolation = (1 - (place.shifts[:, None] - torch.arange(-1, 2, device=device)).abs()).clamp(min=0)
        shares = self.router(place.cues)[..., None] * interpolation[:, None, None]  # [output row, q, e, t]
        shares = torch.stack([shares.roll(1 - j, dims=1) for j in range(3)], dim=2)
        shares = functional.pad(shares, (0, 0) * 4 + (1, 1)).unfold(0, 3, 1).unflatten(0, (height, scale))
        shares = shares[place.polar_rows : height - place.polar_rows]
        return torch.einsum("rpqjeti,pqijetoyxk->yrxkopq", shares, basis).flatten(4).flatten(2, 3)

    def _apply_folded(self, features: Tensor, kernels: Tensor, polar: int) -> Tensor:
        batch, _, _, width = features.shape
        neighbours, rows, _, _ = kernels.shape
        pixels = functional.pad(features.permute(2, 0, 3, 1), (0, 1), value=1.0)  # [h, N, w, C + 1]
        pixels = torch.cat([pixels.roll(1, dims=2), pixels, pixels.roll(-1, dims=2)], dim=3).flatten(1, 2)
        pixels = functional.pad(pixels, (0, 0, 0, 0, neighbours // 2, neighbours // 2))
        assert self.reconstruction.bias is not None
        colours = self.reconstruction.bias.repeat_interleave(self.scale**2)
        for neighbour, kernel in enumerate(kernels):
            colours = torch.baddbmm(colours, pixels[polar + neighbour : polar + neighbour + rows], kernel)
        return functional.pixel_shuffle(colours.view(rows, batch, width, -1).permute(1, 3, 0, 2), self.scale)

    def published_macs(self, features: Tensor) -> int:
        """The cost of the literal form."""
        batch, channels, height, width = features.shape
        experts = len(self.experts)
        per_output_pixel = channels * (channels + 9 * experts + 9 * 3)
        per_phase = ROUTER_WIDTH * (3 + experts)
        return height * self.scale**2 * (batch * width * per_output_pixel + per_phase)
