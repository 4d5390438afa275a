"""Training losses. Each takes the model, a batch of full-height inputs and their references, all in 0–1."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from sr360.nn.latitude import row_weights

Loss = Callable[[Any, Tensor, Tensor], Tensor]


def l1(model: nn.Module, small: Tensor, reference: Tensor) -> Tensor:
    return functional.l1_loss(model(small), reference)


def latitude_l1(model: nn.Module, small: Tensor, reference: Tensor) -> Tensor:
    error: Tensor = (model(small) - reference).abs()
    return (error * row_weights(reference.shape[2], reference.device)).mean()
