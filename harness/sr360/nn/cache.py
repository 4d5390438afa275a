"""Keeps what depends on the size of an image, but not on its content."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Self, TypeVar

import torch
from torch import nn

T = TypeVar("T")


def constant_table(build: Callable[..., T]) -> Callable[..., T]:
    """Caches tensors that follow from the arguments alone. They stay usable in training, wherever they were built."""
    return lru_cache(maxsize=16)(torch.inference_mode(False)(build))


class SizeCached(nn.Module):
    """Holds one value that depends on the weights too, for the latest size. In training it holds nothing."""

    _kept: tuple[object, Any] | None = None

    def for_size(self, compute: Callable[..., T], *size: int) -> T:
        if self.training or torch.is_grad_enabled():
            return compute(*size)
        key = (size, [(weight.data_ptr(), weight._version) for weight in self.parameters()])
        if self._kept is None or self._kept[0] != key:
            self._kept = (key, compute(*size))
        value: T = self._kept[1]
        return value

    def train(self, mode: bool = True) -> Self:
        # Fused optimisers change weights without raising their version.
        self._kept = None
        return super().train(mode)
