"""OSRT's condition, and the small networks that turn it into offsets."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from sr360.nn.latitude import row_weights

SLOPE = 0.2


class Size(NamedTuple):
    """Of the padded input. Its first `rows` rows are the panorama."""

    height: int
    width: int
    rows: int

    @classmethod
    def around(cls, image: Tensor, multiple: int) -> "Size":
        _, _, rows, columns = image.shape
        return cls(rows + -rows % multiple, columns + -columns % multiple, rows)

    def condition(self, device: torch.device) -> Tensor:
        """The cosine of latitude as [1, 1, height, 1]: it is the same in every column."""
        cosines = row_weights(self.rows, device)[None, None]
        return functional.pad(cosines, (0, 0, 0, self.height - self.rows), "replicate")


def condition_layers(inputs: int, channels: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, channels, 1), nn.LeakyReLU(SLOPE), nn.Conv2d(channels, channels, 1), nn.LeakyReLU(SLOPE)
    )
