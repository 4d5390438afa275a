"""A reproducible benchmark harness for super-resolution of 360° images."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sr360.metrics.scoring import Scores, score, ws_psnr, ws_ssim

__version__ = "0.2.0"
__all__ = ["Scores", "score", "ws_psnr", "ws_ssim"]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that the worker and `harness --help` do without numba.
    if name in __all__:
        return getattr(import_module("sr360.metrics.scoring"), name)
    raise AttributeError(f"module 'sr360' has no attribute '{name}'")
