"""The four metrics written plainly with numpy, scikit-image and py360convert: the baseline, and the tests' oracle."""

import numpy as np
import py360convert
from numpy.typing import NDArray
from skimage.metrics import structural_similarity

Picture = NDArray[np.uint8]
DIRECTIONS = [(0, 0), (90, 0), (180, 0), (-90, 0), (0, 90), (0, -90)]


def weighted_mean(values: NDArray[np.float64]) -> float:
    height = len(values)
    weights = np.cos((np.arange(height) + 0.5 - height / 2) * np.pi / height)
    return float(np.average(values.mean((1, 2)), weights=weights))


def ssim_map(a: Picture, b: Picture) -> NDArray[np.float64]:
    _, full = structural_similarity(
        a, b, data_range=255, channel_axis=2, gaussian_weights=True, sigma=1.5, use_sample_covariance=False, full=True
    )
    return np.asarray(full[5:-5, 5:-5])


def viewports(picture: Picture) -> list[Picture]:
    side = picture.shape[1] // 4
    # Floats, because OpenCV, if installed, resamples 8-bit images more coarsely.
    views = (py360convert.e2p(picture.astype(np.float32), 90, yaw, pitch, (side, side)) for yaw, pitch in DIRECTIONS)
    return [np.rint(view).astype(np.uint8) for view in views]


def plain_scores(sr: Picture, hr: Picture) -> tuple[float, float, float, float]:
    ours, theirs = viewports(sr), viewports(hr)
    return (
        float(10 * np.log10(255**2 / weighted_mean((sr.astype(np.float64) - hr) ** 2))),
        weighted_mean(ssim_map(sr, hr)),
        float(10 * np.log10(255**2 / np.mean((np.array(ours, dtype=np.float64) - theirs) ** 2))),
        float(np.mean([ssim_map(a, b).mean() for a, b in zip(ours, theirs, strict=True)])),
    )
