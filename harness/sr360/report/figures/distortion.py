"""The paper's figure 1: how the equirectangular projection stretches the sphere."""

from pathlib import Path

import numpy as np

from sr360 import sphere
from sr360.report.figures.style import COLOURS, drawing

ROWS = 360
CIRCLE_DEGREES = 9


def plot_distortion(stem: Path) -> None:
    latitudes, degree = sphere.latitudes(ROWS), 1 - sphere.row_weights(ROWS)
    longitudes = np.linspace(-np.pi, np.pi, 2 * ROWS)
    # The cosine of each point's distance from the nearest centre of a grid.
    east, north = (longitudes + np.pi) % (np.pi / 2) - np.pi / 4, latitudes[:, None]
    centres = np.radians([-75, -50, -25, 0, 25, 50, 75])[:, None, None]
    nearness = (np.sin(north) * np.sin(centres) + np.cos(north) * np.cos(centres) * np.cos(east)).max(0)
    with drawing(stem, 1.57) as figure:
        plane, curve = figure.subplots(1, 2, sharey=True, width_ratios=[2.6, 1])
        plane.imshow(degree[:, None], "Blues", extent=(-180, 180, -90, 90), aspect="auto", vmin=0, vmax=1.3)
        edge = [np.cos(np.radians(CIRCLE_DEGREES))]
        plane.contour(np.degrees(longitudes), np.degrees(latitudes), nearness, edge, colors="black", linewidths=0.6)
        plane.set(xlabel="Longitude (°)", ylabel="Latitude (°)", title="Equal circles on the sphere")
        plane.set(xticks=range(-180, 181, 90), yticks=range(-90, 91, 45))
        plane.grid(False)
        curve.plot(degree, np.degrees(latitudes), color=COLOURS[4])
        curve.set(xlabel="1 − cos(latitude)", title="Distortion", xticks=[0, 0.5, 1])
