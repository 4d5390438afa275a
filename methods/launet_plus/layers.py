"""LAU-Net's dense body and band evaluator. Attribute names follow the authors' checkpoint."""

import torch
from torch import Tensor, nn

from sr360.nn.layers import ChannelAttention, conv

GROWTH = 8


class DenseBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        if channels % GROWTH:
            raise ValueError(f"channels must be a multiple of {GROWTH}, not {channels}")
        widths = [channels, *range(GROWTH, channels, GROWTH)]
        self.dense_module = nn.ModuleList(nn.Sequential(conv(width, GROWTH), nn.ReLU(inplace=True)) for width in widths)

    def forward(self, features: Tensor) -> Tensor:
        first, *others = self.dense_module
        grown: Tensor = first(features)
        for layer in others:
            grown = torch.cat([grown, layer(grown)], dim=1)
        return grown


class Body(nn.Module):
    def __init__(self, channels: int, blocks: int) -> None:
        super().__init__()
        self.CADenseblock = nn.ModuleList(
            nn.Sequential(DenseBlock(channels), ChannelAttention(channels)) for _ in range(blocks)
        ).append(conv((blocks + 1) * channels, channels, 1))

    def forward(self, features: Tensor) -> Tensor:
        *blocks, merge = self.CADenseblock
        outputs = [features]
        for block in blocks:
            outputs.append(block(outputs[-1]))
        merged: Tensor = merge(torch.cat(outputs, dim=1))
        return merged


class Evaluator(nn.Module):
    """Gives the logits of keeping and of dropping one band, as [N, 2]."""

    SMALLEST_BAND = 7

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv1 = nn.Sequential(nn.Conv2d(3, channels, 3, stride=2))
        self.bn1 = nn.BatchNorm2d(channels)
        self.conv2 = nn.Sequential(nn.Conv2d(channels, channels, 3, stride=2))
        self.linear_layer = nn.Conv2d(channels, 2, 1)

    def forward(self, band: Tensor) -> Tensor:
        features = self.conv2(self.bn1(self.conv1(band)).relu())
        logits: Tensor = self.linear_layer(features.mean((2, 3), keepdim=True))
        return logits.flatten(1)
