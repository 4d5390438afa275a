"""Networks that restore only the luma of a bicubic enlargement."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.nn import functional

from sr360.nn.bicubic import Bicubic

BT601 = (65.738, 129.057, 25.064)


class LumaNetwork(nn.Module, ABC):
    """RGB to RGB around `restore`. Luma is limited-range, (16 + coefficients·RGB/256)/255 for 8-bit RGB."""

    coefficients: Tensor

    def __init__(self, scale: int, coefficients: tuple[float, float, float] = BT601) -> None:
        super().__init__()
        self.enlarge = Bicubic(scale)
        self.register_buffer("coefficients", torch.tensor(coefficients).view(3, 1, 1) / 256, persistent=False)

    @abstractmethod
    def restore(self, luma: Tensor) -> Tensor:
        """The network itself: [N, 1, H, W] to the same."""

    def luma(self, image: Tensor) -> Tensor:
        return (image * self.coefficients).sum(1, keepdim=True) + 16 / 255

    def forward(self, image: Tensor) -> Tensor:
        enlarged: Tensor = self.enlarge(image)
        luma = self.luma(enlarged)
        # Adding the same amount to R, G and B leaves the chroma as it was.
        return enlarged + (self.restore(luma).clamp(0, 1) - luma) * (255 / 219)


def luma_mse(model: LumaNetwork, small: Tensor, reference: Tensor) -> Tensor:
    return functional.mse_loss(model.restore(model.luma(model.enlarge(small))), model.luma(reference))
