"""Where in a panorama the error lies. These are diagnostics: they are on RGB under every protocol."""

import numpy as np

from sr360 import sphere
from sr360.images import Picture
from sr360.metrics.cpu import ArrayPair

BAND_DEGREES = 10
SEAM_COLUMNS = 16


def located_errors(sr: Picture, hr: Picture) -> list[tuple[str, float, float]]:
    """The mean squared error at the middle of each band of latitude, and at each distance from the ±180° seam."""
    height, width, _ = hr.shape
    weights, rows = sphere.row_weights(height), ArrayPair(sr, hr).row_errors()
    bands = (np.degrees(sphere.latitudes(height)) // BAND_DEGREES + 0.5) * BAND_DEGREES
    found = [
        ("latitude", band, np.average(rows[bands == band], weights=weights[bands == band])) for band in np.unique(bands)
    ]

    distances = np.arange(min(SEAM_COLUMNS, width // 2))
    both_sides = np.stack([distances, width - 1 - distances])
    squares = np.square(sr[:, both_sides].astype(np.float32) - hr[:, both_sides]).mean(axis=(1, 3))
    found += [("seam", *pair) for pair in zip(distances, np.average(squares, axis=0, weights=weights), strict=True)]
    return [(along, float(position), float(error)) for along, position, error in found]
