"""A reproducible benchmark harness for super-resolution of 360° images."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sr360 import losses
    from sr360.api import Results, benchmark, run_study
    from sr360.data.pairs import load_dataset
    from sr360.metrics.scoring import Scores, score, ws_psnr, ws_ssim

__version__ = "0.2.0"
__all__ = ["Results", "Scores", "benchmark", "load_dataset", "losses", "run_study", "score", "ws_psnr", "ws_ssim"]
_HOMES = {"Results": "api", "benchmark": "api", "run_study": "api", "load_dataset": "data.pairs"}


def __getattr__(name: str) -> object:
    # Loaded on first use, so that the worker and `harness --help` do without numba and pandas.
    if name == "losses":
        return import_module("sr360.losses")
    if name in __all__:
        return getattr(import_module(f"sr360.{_HOMES.get(name, 'metrics.scoring')}"), name)
    raise AttributeError(f"module 'sr360' has no attribute '{name}'")
