"""Between 8-bit pictures and the 0–1 tensors that networks take."""

import torch
from torch import Tensor


def to_float(pixels: Tensor) -> Tensor:
    """8-bit NHWC to 0–1 NCHW, still channels-last in memory."""
    return pixels.permute(0, 3, 1, 2).float() / 255


def to_levels(images: Tensor) -> Tensor:
    """Clamps and rounds 0–1 values to 8 bits."""
    return (images.float() * 255).clamp_(0, 255).round_().to(torch.uint8)
