"""WS-PSNR, WS-SSIM and viewport PSNR and SSIM. docs/protocols.md defines them."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from sr360 import sphere
from sr360.errors import InputError
from sr360.images import Picture
from sr360.metrics.cpu import ArrayPair
from sr360.metrics.definitions import PEAK, WINDOW
from sr360.metrics.protocols import Protocol, find_protocol

if TYPE_CHECKING:
    from torch import Tensor

    from sr360.metrics.gpu import TensorPair

Value = TypeVar("Value")
Measure = Callable[[Any, Any, Protocol], tuple[float, ...]]


class Scores(NamedTuple, Generic[Value]):
    """PSNR is in decibels, and infinite for identical images."""

    ws_psnr: Value
    ws_ssim: Value
    vp_psnr: Value
    vp_ssim: Value


def _pair(a: Any, b: Any) -> "ArrayPair | TensorPair":
    if isinstance(a, np.ndarray):
        return ArrayPair(a, b)
    from sr360.metrics.gpu import TensorPair

    return TensorPair(a, b)


def _decibels(mean_squared_error: float) -> float:
    return 10 * math.log10(PEAK**2 / mean_squared_error) if mean_squared_error else math.inf


def _on_the_sphere(row_means: NDArray[np.float64]) -> float:
    return float(np.average(row_means, weights=sphere.row_weights(len(row_means))))


def _require(image: Any, height: int, width: int, metric: str) -> None:
    if image.shape[0] < height or image.shape[1] < width:
        raise InputError(f"{metric} needs at least {width}×{height} pixels, not {image.shape[1]}×{image.shape[0]}.")


def _planes(image: Any, protocol: Protocol) -> Any:
    """What the panorama scores see of an image."""
    if border := protocol.border:
        image = image[border:-border, border:-border]
    if protocol.luma is None:
        return image
    red, green, blue = (image[..., channel, None] * np.float32(weight) for channel, weight in enumerate(protocol.luma))
    return red + green + blue + 16


def _ws_psnr(sr: Any, hr: Any, protocol: Protocol) -> tuple[float]:
    _require(hr, 1 + 2 * protocol.border, 1 + 2 * protocol.border, "WS-PSNR")
    return (_decibels(_on_the_sphere(_pair(_planes(sr, protocol), _planes(hr, protocol)).row_errors())),)


def _ws_ssim(sr: Any, hr: Any, protocol: Protocol) -> tuple[float]:
    _require(hr, WINDOW + 2 * protocol.border, WINDOW + 2 * protocol.border, "WS-SSIM")
    return (_on_the_sphere(_pair(_planes(sr, protocol), _planes(hr, protocol)).row_similarities()),)


def _all_four(sr: Any, hr: Any, protocol: Protocol) -> tuple[float, ...]:
    _require(hr, 2 * WINDOW, 4 * WINDOW, "Viewport SSIM")
    error, similarity = _pair(sr, hr).viewport_means()
    return *_ws_psnr(sr, hr, protocol), *_ws_ssim(sr, hr, protocol), _decibels(error), float(similarity)


def _measure(measure: Measure, sr: Any, hr: Any, protocol_name: str) -> tuple[Any, ...]:
    protocol = find_protocol(protocol_name)
    if any(type(image).__module__.partition(".")[0] == "torch" for image in (sr, hr)):
        from sr360.metrics.batches import measure_batch

        return measure_batch(lambda a, b: measure(a, b, protocol), sr, hr)
    sr, hr = np.asarray(sr), np.asarray(hr)
    for name, image in (("sr", sr), ("hr", hr)):
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3:
            raise InputError(f"{name} must be a uint8 array of shape (H, W, 3), not {image.dtype} {image.shape}.")
    if sr.shape != hr.shape:
        raise InputError(f"sr has shape {sr.shape}, but hr has {hr.shape}.")
    return measure(sr, hr, protocol)


@overload
def score(sr: Picture, hr: Picture, protocol: str = "paper") -> Scores[float]: ...
@overload
def score(sr: "Tensor", hr: "Tensor", protocol: str = "paper") -> "Scores[Tensor]": ...
def score(sr: Any, hr: Any, protocol: str = "paper") -> Scores[Any]:
    """All four scores of an enlarged panorama `sr` against its reference `hr`.

    Arrays are 8-bit RGB of shape (H, W, 3), and give floats. Torch batches are (N, 3, H, W) on any device, uint8 or
    floats in 0–1, which are first clamped and rounded to 8 bits. They give a tensor of N values for each score.
    """
    return Scores(*_measure(_all_four, sr, hr, protocol))


@overload
def ws_psnr(sr: Picture, hr: Picture, protocol: str = "paper") -> float: ...
@overload
def ws_psnr(sr: "Tensor", hr: "Tensor", protocol: str = "paper") -> "Tensor": ...
def ws_psnr(sr: Any, hr: Any, protocol: str = "paper") -> Any:
    """WS-PSNR in decibels. Takes what `score` takes."""
    return _measure(_ws_psnr, sr, hr, protocol)[0]


@overload
def ws_ssim(sr: Picture, hr: Picture, protocol: str = "paper") -> float: ...
@overload
def ws_ssim(sr: "Tensor", hr: "Tensor", protocol: str = "paper") -> "Tensor": ...
def ws_ssim(sr: Any, hr: Any, protocol: str = "paper") -> Any:
    """WS-SSIM. Takes what `score` takes."""
    return _measure(_ws_ssim, sr, hr, protocol)[0]
