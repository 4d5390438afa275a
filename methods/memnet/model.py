"""MemNet (Tai et al., ICCV 2017), as in the wutianyiRosun/MemNet port, whose attribute names these are."""

import torch
from torch import Tensor, nn

from sr360.nn.layers import DAMPED, conv
from sr360.nn.losses import Loss
from sr360.nn.luma import LumaNetwork, luma_mse

GATE_ROWS = 16


class Unit(nn.Module):
    def __init__(self, inputs: int, outputs: int, size: int = 3, gain: float = 1.0) -> None:
        super().__init__()
        self.bn = nn.BatchNorm2d(inputs)
        self.conv = conv(inputs, outputs, size, gain=gain)

    def forward(self, features: Tensor) -> Tensor:
        filtered: Tensor = self.conv(self.bn(features).relu_())
        return filtered


class ResidualBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.relu_conv1 = Unit(channels, channels)
        self.relu_conv2 = Unit(channels, channels, gain=DAMPED)

    def forward(self, features: Tensor) -> Tensor:
        return torch.add(features, self.relu_conv2(self.relu_conv1(features)))


class MemoryBlock(nn.Module):
    def __init__(self, channels: int, blocks: int, memories: int) -> None:
        super().__init__()
        self.recursive_unit = nn.ModuleList(ResidualBlock(channels) for _ in range(blocks))
        self.gate_unit = Unit((blocks + memories) * channels, channels, size=1)

    def forward(self, memories: list[Tensor]) -> Tensor:
        features, recent = memories[-1], []
        for block in self.recursive_unit:
            features = block(features)
            recent.append(features)
        # Outside training the gate treats each pixel alone, so the wide concatenation is made a few rows at a time.
        rows = features.shape[2] if self.training else GATE_ROWS
        slabs = zip(*(maps.split(rows, dim=2) for maps in (*recent, *memories)), strict=True)
        gated = torch.cat([self.gate_unit(torch.cat(slab, dim=1)) for slab in slabs], dim=2)
        return gated.contiguous(memory_format=torch.channels_last)


class MemNet(LumaNetwork):
    def __init__(self, scale: int, channels: int, memory_blocks: int, blocks: int) -> None:
        super().__init__(scale)
        self.feature_extractor = Unit(1, channels)
        # With no offset, the first ReLU would blank the darker half of the picture.
        nn.init.constant_(self.feature_extractor.bn.bias, 2)
        self.dense_memory = nn.ModuleList(MemoryBlock(channels, blocks, index + 1) for index in range(memory_blocks))
        self.reconstructor = Unit(channels, 1, gain=DAMPED)
        self.weights = nn.Parameter(torch.full((1, memory_blocks), 1 / memory_blocks))

    def restore(self, luma: Tensor) -> Tensor:
        memories = [self.feature_extractor(luma).contiguous(memory_format=torch.channels_last)]
        for block in self.dense_memory:
            memories.append(block(memories))
        for share, memory in zip(self.weights[0] / self.weights.sum(), memories[1:], strict=True):
            luma = luma + share * self.reconstructor(memory)
        return luma


build = MemNet


def build_loss(model: MemNet) -> Loss:
    return luma_mse
