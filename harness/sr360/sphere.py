"""Geometry of the equirectangular projection. Row 0 is north, and pixel centres lie at whole coordinates."""

import numpy as np
from numpy.typing import NDArray


def latitudes(height: int) -> NDArray[np.float64]:
    """Each row's latitude in radians, positive in the north."""
    return (height / 2 - 0.5 - np.arange(height)) * (np.pi / height)


def row_weights(height: int) -> NDArray[np.float64]:
    """The area that a pixel of each row covers on the sphere, relative to one on the equator."""
    return np.cos(latitudes(height))


def view_coordinates(height: int, width: int, side: int, pitch: float, field: float = np.pi / 2) -> NDArray[np.float32]:
    """The panorama's (row, column) under each pixel of a square view at yaw 0, as [2, side, side].

    Angles are in radians, and `pitch` is positive upwards. The outermost pixel centres lie on the view's edges, as in
    py360convert.
    """
    right = np.linspace(-1, 1, side, dtype=np.float32)[None, :] * np.float32(np.tan(field / 2))
    up = -right.T
    cos, sin = np.float32(np.cos(pitch)), np.float32(np.sin(pitch))
    rise, ahead = up * cos + sin, cos - up * sin
    rows = (0.5 - np.arctan2(rise, np.hypot(right, ahead)) / np.pi) * height - 0.5
    columns = (0.5 + np.arctan2(right, ahead) / (2 * np.pi)) * width - 0.5
    return np.stack([rows, columns])
