"""Latitude weights as tensors."""

import torch
from torch import Tensor

from sr360 import sphere
from sr360.nn.cache import constant_table


@constant_table
def row_weights(height: int, device: torch.device) -> Tensor:
    """The cosine of each row's latitude as [height, 1], which broadcasts over NCHW. Do not change it in place."""
    return torch.tensor(sphere.row_weights(height), dtype=torch.float32, device=device)[:, None]
