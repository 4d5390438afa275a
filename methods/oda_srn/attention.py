"""The distortion attention (DA) layer: each latitude segment is filtered with its own mix of expert kernels."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from sr360 import sphere
from sr360.nn.cache import constant_table
from sr360.nn.layers import conv


def segment_edges(height: int, segments: int) -> list[int]:
    """Rows, from 0 to `height`, that part segments of equal distortion range. A very low map has fewer segments."""
    ranges = (segments + 1) // 2
    north = [round(height * math.asin(step / ranges) / math.pi) for step in range(ranges)]
    equator = [] if segments % 2 else [height // 2]
    return sorted({*north, *equator, *(height - row for row in north)})


@constant_table
def _position_cues(height: int, segments: int, scale: int, device: torch.device) -> Tensor:
    """Each segment's mean distortion degree and 1/scale, as [segments, 2]."""
    distortion = 1 - sphere.row_weights(height)
    cues = [(distortion[top:bottom].mean(), 1 / scale) for top, bottom in pairwise(segment_edges(height, segments))]
    return torch.tensor(cues, dtype=torch.float32, device=device)


class DistortionAttention(nn.Module):
    def __init__(self, channels: int, segments: int, experts: int, scale: int) -> None:
        super().__init__()
        if segments < 2 or experts < 1:
            raise ValueError(f"segments must be at least 2 and experts at least 1, not {segments} and {experts}")
        self.segments, self.scale = segments, scale
        # An even mix of independent kernels would be narrower than He's rule, by the root of their number.
        kernels = [conv(channels, channels, gain=experts**0.5).weight.detach() for _ in range(experts)]
        self.kernels = nn.Parameter(torch.stack(kernels))
        self.biases = nn.Parameter(torch.zeros(experts, channels))
        self.router = nn.Sequential(
            nn.Linear(channels + 2, 2 * channels),
            nn.BatchNorm1d(2 * channels),
            nn.ReLU(),
            nn.Linear(2 * channels, experts),
            nn.Softmax(dim=1),
        )

    def route(self, features: Tensor) -> Tensor:
        """How much of each expert every segment takes, as [segments, N, experts]."""
        batch, _, height, _ = features.shape
        pixels = features.permute(0, 2, 3, 1)
        spans = pairwise(segment_edges(height, self.segments))
        means = torch.stack([pixels[:, top:bottom].flatten(1, 2).mean(1) for top, bottom in spans])
        cues = _position_cues(height, self.segments, self.scale, features.device)[:, None].expand(-1, batch, -1)
        routing: Tensor = self.router(torch.cat([means, cues], dim=2).flatten(0, 1))
        return routing.view(len(means), batch, -1)

    def forward(self, features: Tensor) -> Tensor:
        routing = self.route(features)
        kernels = torch.unflatten(routing @ self.kernels.flatten(1), 2, self.kernels.shape[1:])
        biases = routing @ self.biases
        spans = list(pairwise(segment_edges(features.shape[2], self.segments)))
        filtered = [
            _filtered_rows(image, *span, kernels[segment, index], biases[segment, index])
            for index, image in enumerate(features.split(1))
            for segment, span in enumerate(spans)
        ]
        return torch.unflatten(torch.cat(filtered), 0, (len(features), -1)).permute(0, 3, 1, 2)

    def published_macs(self, features: Tensor) -> int:
        """Each row is filtered once, and each segment routes and mixes its experts."""
        batch, _, height, width = features.shape
        routing = sum(layer.weight.numel() for layer in self.router if isinstance(layer, nn.Linear))
        per_segment = routing + self.kernels.numel() + self.biases.numel()
        segments = len(segment_edges(height, self.segments)) - 1
        return batch * (height * width * self.kernels[0].numel() + segments * per_segment)


def _filtered_rows(image: Tensor, top: int, bottom: int, kernel: Tensor, bias: Tensor) -> Tensor:
    """As [rows, W, C]. They read one row of each neighbour; filtering that row too is cheaper than a padded copy."""
    first = max(top - 1, 0)
    filtered = functional.conv2d(image[:, :, first : bottom + 1], kernel, bias, padding=1)
    return filtered[0, :, top - first : bottom - first].permute(1, 2, 0)
