"""Keeps what depends on the size of an image, but not on its content."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, Self, TypeVar

import torch
from torch import nn

T = TypeVar("T")


def uncompiled(function: Callable[..., T]) -> Callable[..., T]:
    """`torch.compiler.disable`, without the second that importing the compiler takes. A graph would lose the cache."""

    @wraps(function)
    def call(*arguments: Any) -> T:
        value: T = (torch.compiler.disable(function) if torch.compiler.is_compiling() else function)(*arguments)
        return value

    return call


def constant_table(build: Callable[..., T]) -> Callable[..., T]:
    """Caches tensors that follow from the arguments alone. They stay usable in training, wherever they were built."""
    return uncompiled(lru_cache(maxsize=16)(torch.inference_mode(False)(build)))


class SizeCached(nn.Module):
    """Holds one value that depends on the weights too, for the latest size. In training it holds nothing."""

    _kept: tuple[object, Any] | None = None

    def for_size(self, compute: Callable[..., T], *size: int) -> T:
        value: T = compute(*size) if self.training or torch.is_grad_enabled() else self._lookup(compute, size)
        return value

    @uncompiled
    def _lookup(self, compute: Callable[..., Any], size: tuple[int, ...]) -> Any:
        key = (size, [(weight.data_ptr(), weight._version) for weight in self.parameters()])
        if self._kept is None or self._kept[0] != key:
            # It is computed once, so sixteen bits would cost precision and save nothing.
            with torch.autocast(next(self.parameters()).device.type, enabled=False):
                self._kept = (key, compute(*size))
        return self._kept[1]

    def train(self, mode: bool = True) -> Self:
        # Fused optimisers change weights without raising their version.
        self._kept = None
        return super().train(mode)
