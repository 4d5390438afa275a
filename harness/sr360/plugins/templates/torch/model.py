"""A small residual network. `build` is all that sr360 needs; change the rest freely."""

from torch import Tensor, nn
from torch.nn import functional

from sr360.nn.layers import DAMPED, Residual, conv, subpixel_conv


class Network(nn.Module):
    def __init__(self, scale: int, channels: int, blocks: int) -> None:
        super().__init__()
        self.scale = scale
        body = (
            Residual(conv(channels, channels), nn.ReLU(), conv(channels, channels, gain=DAMPED)) for _ in range(blocks)
        )
        self.detail = nn.Sequential(
            conv(3, channels), *body, subpixel_conv(channels, 3, scale, gain=0), nn.PixelShuffle(scale)
        )

    def forward(self, image: Tensor) -> Tensor:
        """RGB in 0–1, [N, 3, H, W], to the same at `scale` times the size. The first row is the north pole."""
        enlarged: Tensor = functional.interpolate(image, scale_factor=self.scale, mode="bicubic")
        detail: Tensor = self.detail(image - 0.5)
        return enlarged + detail


def build(scale: int, channels: int, blocks: int) -> nn.Module:
    return Network(scale, channels, blocks)
