"""Counts multiply-accumulates: those of convolutions, matrix products, attention and resampling.

Element-wise work, normalisation, pooling and moving data are left out by convention. Any other operation is reported.
A module whose code skips work that the published network does states its own total in `published_macs(*inputs)`.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode

aten = torch.ops.aten
Shape = Sequence[int]

FREE_TAGS = {torch.Tag.pointwise, torch.Tag.reduction, torch.Tag.inplace_view, torch.Tag.view_copy}
FREE_WORDS = """
    _adaptive_avg_pool2d _batch_norm_no_update _log_softmax _local_scalar_dense _native_batch_norm_legit_no_training
    _prelu_kernel _safe_softmax _softmax _to_copy _unsafe_index _unsafe_view _upsample_nearest_exact2d
    adaptive_max_pool2d arange avg_pool2d cat channel_shuffle col2im constant_pad_nd copy cudnn_batch_norm cumprod
    cumsum elu embedding empty empty_like empty_strided eye fill flip floor_divide full full_like gather gelu glu
    hardsigmoid hardswish hardtanh im2col index index_put index_select leaky_relu linspace masked_fill
    max_pool2d_with_indices mish native_batch_norm native_group_norm native_layer_norm new_empty new_empty_strided
    new_full new_ones new_zeros ones ones_like pixel_shuffle pixel_unshuffle rand rand_like randn randn_like
    reflection_pad2d repeat replication_pad2d roll round scalar_tensor scatter silu sort stack threshold topk tril
    triu unsafe_split upsample_nearest2d zero zeros zeros_like
"""
FREE_OPERATIONS = frozenset(FREE_WORDS.split())


def _attention_flops(query: Shape, key: Shape, value: Shape, *_: object, **__: object) -> int:
    return 2 * math.prod(query[:-1]) * key[-2] * (query[-1] + value[-1])


def _resampling_flops(taps: int) -> Callable[..., int]:
    return lambda *_, out_shape, **__: 2 * taps * math.prod(out_shape)


def _grid_sample_flops(image: Shape, grid: Shape, mode: int, *_: object, out_shape: Shape) -> int:
    return 2 * {0: 4, 1: 0, 2: 16}[mode] * math.prod(out_shape)  # bilinear, nearest, bicubic


# What torch's counter has no formula for.
FORMULAS: dict[Any, Callable[..., int]] = {
    aten._scaled_dot_product_flash_attention_for_cpu: _attention_flops,
    aten.upsample_bilinear2d: _resampling_flops(4),
    aten.upsample_bicubic2d: _resampling_flops(16),
    aten.grid_sampler_2d: _grid_sample_flops,
    aten.cudnn_grid_sampler: _resampling_flops(4),
    aten.mv: lambda matrix, *_, **__: 2 * math.prod(matrix),
    aten.dot: lambda vector, *_, **__: 2 * math.prod(vector),
}


@dataclass
class Count:
    by_operation: Counter[str] = field(default_factory=Counter)
    uncounted: set[str] = field(default_factory=set)

    @property
    def macs(self) -> int:
        return self.by_operation.total()


class _Watcher(TorchDispatchMode):
    """Sits below torch's counter, where it sees each operation that the counter did not break up."""

    def __init__(self, counter: FlopCounterMode) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.counter = counter
        self.uncounted: list[str] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = func.overloadpacket.__name__
        free = func.is_view or FREE_TAGS.intersection(func.tags) or name.removesuffix("_") in FREE_OPERATIONS
        if not free and func.overloadpacket not in self.counter.flop_registry:
            self.uncounted.append(name)
        return func(*args, **kwargs or {})


@contextmanager
def counting(model: nn.Module) -> Iterator[Count]:
    """Counts the model's forward passes inside the block. The count is complete once the block ends."""
    counter = FlopCounterMode(display=False, custom_mapping=FORMULAS)
    watcher = _Watcher(counter)
    count = Count()
    marks: list[tuple[Counter[str], int]] = []

    def measured() -> Counter[str]:
        return Counter({str(name): flops // 2 for name, flops in counter.flop_counts["Global"].items()})

    def enter(module: nn.Module, inputs: Any) -> None:
        marks.append((measured(), len(watcher.uncounted)))

    def leave(module: Any, inputs: Any, output: Any) -> None:
        before, uncounted_before = marks.pop()
        del watcher.uncounted[uncounted_before:]
        if not marks:
            count.by_operation.subtract(measured() - before)
            count.by_operation["declared"] += module.published_macs(*inputs)

    with ExitStack() as stack:
        for module in model.modules():
            if hasattr(module, "published_macs"):
                stack.enter_context(module.register_forward_pre_hook(enter))
                stack.enter_context(module.register_forward_hook(leave))
        with watcher, counter:
            yield count
    count.by_operation.update(measured())
    count.uncounted.update(watcher.uncounted)
