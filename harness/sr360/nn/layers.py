"""Building blocks of residual super-resolution networks. Attribute names follow the authors' checkpoints."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

DIV2K_MEAN = (0.4488, 0.4371, 0.4040)
# Residual branches and output layers start this much smaller than He's rule gives.
DAMPED = 0.1


def conv(inputs: int, outputs: int, size: int = 3, *, gain: float = 1.0) -> nn.Conv2d:
    """A zero-padded convolution that keeps the size, with He's initialisation times `gain`."""
    layer = nn.Conv2d(inputs, outputs, size, padding=size // 2)
    assert layer.bias is not None
    nn.init.normal_(layer.weight, std=gain * (2 / (inputs * size**2)) ** 0.5)
    nn.init.zeros_(layer.bias)
    return layer


def subpixel_conv(inputs: int, outputs: int, scale: int, size: int = 3, *, gain: float = 1.0) -> nn.Conv2d:
    """The convolution before a pixel shuffle. Its sub-pixel kernels start equal, which avoids a checkerboard."""
    layer = conv(inputs, outputs * scale**2, size, gain=gain)
    with torch.no_grad():
        layer.weight.copy_(layer.weight[:outputs].repeat_interleave(scale**2, dim=0))
    return layer


def doubling_conv(channels: int) -> nn.Conv2d:
    """The convolution before a ×2 pixel shuffle. It starts near bilinear interpolation of each channel."""
    layer = subpixel_conv(channels, channels, 2, gain=DAMPED)
    taps = torch.tensor([[0.25, 0.75, 0], [0, 0.75, 0.25]])
    with torch.no_grad():
        layer.weight += torch.einsum("ck,py,qx->cpqkyx", torch.eye(channels), taps, taps).flatten(0, 2)
    return layer


def doublings(scale: int) -> int:
    if scale < 2 or scale & (scale - 1):
        raise ValueError(f"this network enlarges by powers of two, not by {scale}")
    return scale.bit_length() - 1


def doublers(channels: int, scale: int) -> nn.Sequential:
    """Enlarges features by `scale`, two times at a step, without activations."""
    layers: list[nn.Module] = []
    for _ in range(doublings(scale)):
        layers += [doubling_conv(channels), nn.PixelShuffle(2)]
    return nn.Sequential(*layers)


class MeanShift(nn.Conv2d):
    """Adds `sign` times a mean colour to a 0–255 image. A full colour matrix, since some checkpoints trained it."""

    def __init__(self, mean: tuple[float, float, float], sign: int) -> None:
        super().__init__(3, 3, 1)
        self.weight = nn.Parameter(torch.eye(3).view(3, 3, 1, 1), requires_grad=False)
        self.bias = nn.Parameter(sign * 255 * torch.tensor(mean), requires_grad=False)


class ChannelAttention(nn.Module):
    def __init__(self, channels: int, squeezed: int = 4) -> None:
        super().__init__()
        self.conv_du = nn.Sequential(
            nn.Conv2d(channels, squeezed, 1), nn.ReLU(), nn.Conv2d(squeezed, channels, 1), nn.Sigmoid()
        )

    def forward(self, features: Tensor) -> Tensor:
        gate: Tensor = self.conv_du(features.mean((2, 3), keepdim=True))
        return features * gate


class Residual(nn.Module):
    """Adds `weight` times the layers' output to their input."""

    def __init__(self, *layers: nn.Module, weight: float = 1.0) -> None:
        super().__init__()
        self.body = nn.Sequential(*layers)
        self.branch_weight = weight

    def forward(self, features: Tensor) -> Tensor:
        return torch.add(features, self.body(features), alpha=self.branch_weight)


class LongSkipNetwork(nn.Module):
    """The frame that EDSR and RCAN put around their `depth` blocks. Takes RGB in 0–1 and works in 0–255."""

    def __init__(self, scale: int, channels: int, depth: int, block: Callable[[], nn.Module]) -> None:
        super().__init__()
        self.sub_mean = MeanShift(DIV2K_MEAN, -1)
        self.add_mean = MeanShift(DIV2K_MEAN, +1)
        self.head = nn.Sequential(conv(3, channels))
        self.body = nn.Sequential(*(block() for _ in range(depth)), conv(channels, channels, gain=DAMPED))
        self.tail = nn.Sequential(doublers(channels, scale), conv(channels, 3, gain=DAMPED))

    def forward(self, image: Tensor) -> Tensor:
        features = self.head(self.sub_mean(image * 255))
        enlarged: Tensor = self.add_mean(self.tail(features + self.body(features)))
        return enlarged / 255
