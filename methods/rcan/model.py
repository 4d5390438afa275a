"""RCAN (Zhang et al., ECCV 2018)."""

from torch import nn

from sr360.nn.layers import DAMPED, ChannelAttention, LongSkipNetwork, Residual, conv


def build(scale: int, channels: int, groups: int, blocks: int) -> nn.Module:
    def block() -> nn.Module:
        return Residual(
            conv(channels, channels),
            nn.ReLU(inplace=True),
            conv(channels, channels, gain=DAMPED),
            ChannelAttention(channels),
        )

    def group() -> nn.Module:
        return Residual(*(block() for _ in range(blocks)), conv(channels, channels, gain=DAMPED))

    return LongSkipNetwork(scale, channels, groups, group)
