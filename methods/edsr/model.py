"""EDSR (Lim et al., CVPR Workshops 2017)."""

from torch import nn

from sr360.nn.layers import DAMPED, LongSkipNetwork, Residual, conv


def build(scale: int, channels: int, blocks: int, residual_scale: float) -> nn.Module:
    def block() -> nn.Module:
        return Residual(
            conv(channels, channels),
            nn.ReLU(inplace=True),
            conv(channels, channels, gain=DAMPED),
            weight=residual_scale,
        )

    return LongSkipNetwork(scale, channels, blocks, block)
