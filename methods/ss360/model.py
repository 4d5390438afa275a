"""360-SS (Ozcinar et al., MMSP 2019). Attribute names follow the authors' checkpoints."""

from collections import OrderedDict

import torch
from torch import Tensor, nn

from sr360.nn.layers import DAMPED, conv, doubling_conv, doublings

from .loss import AdversarialLoss


class ResidualBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = conv(channels, channels), nn.BatchNorm2d(channels)
        self.prelu = nn.PReLU()
        self.conv2, self.bn2 = conv(channels, channels), nn.BatchNorm2d(channels)
        # The batch norm would undo a damped convolution, so it is damped itself.
        nn.init.constant_(self.bn2.weight, DAMPED)

    def forward(self, features: Tensor) -> Tensor:
        return torch.add(features, self.bn2(self.conv2(self.prelu(self.bn1(self.conv1(features))))))


def doubler(channels: int) -> nn.Module:
    layers = {"conv": doubling_conv(channels), "shuffle": nn.PixelShuffle(2), "prelu": nn.PReLU()}
    return nn.Sequential(OrderedDict(layers))


def colour_ramps(channels: int) -> nn.Conv2d:
    """The first layer. Each channel starts as a mix of one pixel's colours that crosses zero at some grey.

    The kinks that the activation puts there let the network undo its final tanh.
    """
    layer = conv(3, channels, 9, gain=DAMPED)
    assert layer.bias is not None
    mixes = torch.randn(channels, 3)
    with torch.no_grad():
        layer.weight[:, :, 4, 4] = mixes
        layer.bias.copy_(-mixes.sum(1) * torch.rand(channels))
    return layer


class Generator(nn.Module):
    def __init__(self, scale: int, channels: int, blocks: int, critic_channels: int) -> None:
        super().__init__()
        self.critic_channels = critic_channels
        stages = [
            nn.Sequential(colour_ramps(channels), nn.PReLU()),
            *(ResidualBlock(channels) for _ in range(blocks)),
            nn.Sequential(conv(channels, channels, gain=DAMPED), nn.PReLU()),
            nn.Sequential(*(doubler(channels) for _ in range(doublings(scale))), conv(channels, 3, 9, gain=DAMPED**2)),
        ]
        for number, stage in enumerate(stages, start=1):
            self.add_module(f"block{number}", stage)

    def forward(self, image: Tensor) -> Tensor:
        head, *body, tail = self.children()
        shallow = deep = head(image)
        for stage in body:
            deep = stage(deep)
        return (torch.tanh(tail(shallow + deep)) + 1) / 2


build = Generator


def build_loss(model: Generator) -> AdversarialLoss:
    return AdversarialLoss(model.critic_channels)
