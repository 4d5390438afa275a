"""Brings torch batches to the 8-bit pictures that are scored."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from sr360.errors import InputError
from sr360.levels import Level, level_problem
from sr360.nn.pixels import to_levels

# Resampling overshoots a little, but a reference that goes this far, or so often below zero, is on another scale.
OVERSHOOT = 0.5
LARGEST_NEGATIVE_SHARE = 0.05


def _levels(batch: Any, name: str) -> Tensor:
    if not isinstance(batch, Tensor):
        raise InputError(f"{name} must be a torch tensor too, not {type(batch).__name__}.")
    if batch.ndim != 4 or batch.shape[1] != 3 or not batch.numel():
        raise InputError(f"{name} must have shape (N, 3, H, W), not {tuple(batch.shape)}.")
    if batch.dtype == torch.uint8:
        return batch
    if not batch.is_floating_point():
        raise InputError(f"{name} must be uint8, or floats in 0–1, not {batch.dtype}.")
    batch = batch.detach()
    low, high, mean = torch.stack([*batch.aminmax(), batch.mean()]).tolist()
    if not -torch.inf < low <= high < torch.inf:
        raise InputError(f"{name} contains NaN or infinity.")
    negative = name == "hr" and low < 0 and (batch < -0.05).float().mean() > LARGEST_NEGATIVE_SHARE
    if negative or mean > 1 + OVERSHOOT or (name == "hr" and not -OVERSHOOT <= low <= high <= 1 + OVERSHOOT):
        raise InputError(f"{name} must be in 0–1, but its values run from {low:.3g} to {high:.3g}.")
    return to_levels(batch)


def measure_batch(measure: Callable[[Any, Any], tuple[float, ...]], sr: Any, hr: Any) -> tuple[Tensor, ...]:
    """Gives `measure` each pair as [H, W, 3]: arrays on the CPU, tensors elsewhere."""
    given, hr, sr = sr, _levels(hr, "hr"), _levels(sr, "sr")
    if sr.shape != hr.shape or sr.device != hr.device:
        raise InputError(f"sr is {tuple(sr.shape)} on {sr.device}, but hr is {tuple(hr.shape)} on {hr.device}.")
    # A network in its first steps may return anything near 0–1, and callers score those too.
    if given.is_floating_point() and (problem := level_problem(Level.of(hr, 255), Level.of(given.detach()), "lenient")):
        raise InputError(f"sr must be in 0–1, but it {problem}.")
    pictures = (batch.permute(0, 2, 3, 1) for batch in (sr, hr))
    pairs = zip(*(batch.contiguous().numpy() if batch.is_cpu else batch for batch in pictures), strict=True)
    return torch.tensor([measure(a, b) for a, b in pairs], device=hr.device).unbind(1)
