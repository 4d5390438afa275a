"""ODA-SRN's upsampler, layer by layer. networks.py times the fold against it, and the tests count its MACs."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from sr360 import sphere


def wrap(features: Tensor) -> Tensor:
    return torch.cat([features[..., -1:], features, features[..., :1]], dim=3)


def literal_upsampler(layer: Any, features: Tensor) -> Tensor:
    """What the `OffsetUpsampler` gives, by way of the enlarged feature map."""
    scale, device = layer.scale, features.device
    large = functional.pixel_shuffle(layer.expand(features), scale).permute(0, 2, 3, 1)  # rows are contiguous in NHWC
    _, height, width, channels = large.shape
    rows, zoom = torch.arange(height, device=device), torch.tensor(sphere.row_weights(height), device=device)

    centres = rows + (height - 1 - 2 * rows).sign() * (layer.gamma / zoom).clamp(-1, 1)
    taps = (centres[:, None] + torch.arange(-1, 2, device=device)).flatten().clamp(0, height - 1)
    windows = large.index_select(1, taps.floor().long())
    windows = windows.lerp(large.index_select(1, taps.ceil().long()), taps.frac().to(large)[:, None, None])
    windows = wrap(windows.permute(0, 3, 1, 2))

    phases = (torch.arange(scale, device=device) + 0.5) / scale - 0.5
    cues = torch.stack(torch.broadcast_tensors(phases, phases[rows % scale, None], zoom.float()[:, None]), dim=2)
    shares = layer.router(cues).permute(2, 0, 1).repeat(1, 1, width // scale)
    filtered = [
        functional.conv2d(windows, expert[:, None], stride=(3, 1), groups=channels) * share
        for expert, share in zip(layer.experts, shares, strict=True)
    ]
    padded = functional.pad(wrap(sum(filtered[1:], filtered[0])), (0, 0, 1, 1), mode="replicate")
    return functional.conv2d(padded, layer.reconstruction.weight, layer.reconstruction.bias)
