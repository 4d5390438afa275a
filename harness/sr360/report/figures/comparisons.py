"""The figures that show pictures: each method's output beside the reference, as crops and views, and feature maps."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.patheffects import withStroke
from numpy.typing import NDArray
from PIL import Image

from sr360 import sphere
from sr360.images import Picture, read_image
from sr360.report.figures.crops import GRID_ROWS, Centre
from sr360.report.figures.style import COLOURS, drawing, wrapped

ACROSS = 5
OVERVIEW_PIXELS = 1024
ROW_INCHES = 0.88
CROP_DEGREES = 2 * 180 / GRID_ROWS
VIEW_DEGREES = 14
POLE_DEGREES = 30
Pictures = Mapping[str, Picture]  # by label, the reference first


class Cut(NamedTuple):
    title: str
    take: Callable[[Picture], Picture]
    coordinates: NDArray[np.number]  # the panorama's row and column under each of its pixels


def _box(picture: Picture, centre: Centre, degrees: float) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The rows and columns of a square window. It stays off the poles, and may cross ±180°."""
    per_degree = len(picture) / 180
    side = max(round(degrees * per_degree), 1)
    top = min(max(round((90 - centre.latitude) * per_degree - side / 2), 0), len(picture) - side)
    left = round((180 + centre.longitude) * per_degree - side / 2)
    return np.arange(top, top + side), np.arange(left, left + side)


def crop(picture: Picture, centre: Centre, degrees: float) -> Picture:
    rows, columns = _box(picture, centre, degrees)
    return picture[rows].take(columns, axis=1, mode="wrap")


def _view_coordinates(picture: Picture, centre: Centre, degrees: float) -> NDArray[np.float32]:
    height, width, _ = picture.shape
    side = max(round(2 * degrees * height / 180), 8)  # two samples for each pixel of the equator
    coordinates = sphere.view_coordinates(height, width, side, math.radians(centre.latitude), math.radians(degrees))
    coordinates[1] = (coordinates[1] + centre.longitude / 360 * width) % width
    return coordinates


def view(picture: Picture, centre: Centre, degrees: float) -> Picture:
    from sr360.metrics.kernels import cut_view  # numba is slow to import

    rows = picture.reshape(len(picture), -1)
    cut: Picture = cut_view(rows, rows, _view_coordinates(picture, centre, degrees), 0, 1, 0.0)[0]
    return cut.reshape(len(cut), -1, 3)


def _outline(axes: Axes, rows: NDArray[np.number], columns: NDArray[np.number], width: int, colour: str) -> None:
    """Draws the edge of a grid of positions, and again on the other side of the seam."""
    rows, columns = (
        np.concatenate([a[0], a[:, -1], a[-1, ::-1], a[::-1, 0]]) for a in np.broadcast_arrays(rows, columns)
    )
    edge = [withStroke(linewidth=1.8, foreground="black")]
    for turn in (-width, 0, width):
        path = np.unwrap(columns.astype(float), period=width) + turn
        axes.plot(path, rows, color=colour, linewidth=1, path_effects=edge, scalex=False, scaley=False)


def _grid(part: SubFigure, pictures: Pictures, cut: Callable[[Picture], Picture], title: str, colour: str) -> None:
    panels = part.subplots(math.ceil(len(pictures) / ACROSS), ACROSS, squeeze=False)
    for axes in panels.flat[len(pictures) :]:
        axes.set_axis_off()
    for axes, (label, picture) in zip(panels.flat, pictures.items(), strict=False):
        axes.imshow(cut(picture), interpolation="nearest")
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set(visible=True, color=colour, linewidth=1)
        axes.set_xlabel(wrapped(label, 14), labelpad=1.5, fontsize=6)
    part.suptitle(title, fontsize=7)


def _sheet(stem: Path, pictures: Pictures, title: str, grids: list[Cut]) -> None:
    """The reference with the outline of each cut, and under it a grid of every picture for each."""
    reference = next(iter(pictures.values()))
    heights = [1.9, *[0.15 + ROW_INCHES * math.ceil(len(pictures) / ACROSS)] * len(grids)]
    with drawing(stem, sum(heights)) as figure:
        figure.set_layout_engine("constrained", w_pad=0.015, h_pad=0.015)
        top, *parts = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
        whole = top.subplots()
        height, width, _ = reference.shape
        # matplotlib would resample all of a large panorama as floats, once for each file.
        overview = Image.fromarray(reference).reduce(max(width // OVERVIEW_PIXELS, 1))
        whole.imshow(overview, extent=(-0.5, width - 0.5, height - 0.5, -0.5))
        whole.set_axis_off()
        whole.set_title(wrapped(title), pad=2)
        for part, (heading, cut, coordinates), colour in zip(parts, grids, COLOURS[1:], strict=False):
            _outline(whole, coordinates[0], coordinates[1], width, colour)
            _grid(part, pictures, cut, heading, colour)


def _place(centre: Centre) -> str:
    east, north = "EW"[centre.longitude < 0], "NS"[centre.latitude < 0]
    return f"{abs(centre.latitude):.0f}° {north}, {abs(centre.longitude):.0f}° {east}"


def _crops(reference: Picture, title: str, centre: Centre, degrees: float = CROP_DEGREES) -> Cut:
    coordinates = np.stack(np.meshgrid(*_box(reference, centre, degrees), indexing="ij"))
    return Cut(title, partial(crop, centre=centre, degrees=degrees), coordinates)


def _views(reference: Picture, title: str, centre: Centre, degrees: float) -> Cut:
    return Cut(title, partial(view, centre=centre, degrees=degrees), _view_coordinates(reference, centre, degrees))


def plot_crops(pictures: Pictures, centres: Mapping[str, Centre], title: str, stem: Path) -> None:
    reference = next(iter(pictures.values()))
    zones = ("central", "polar")
    _sheet(
        stem,
        pictures,
        title,
        [_crops(reference, f"{z.title()} crop at {_place(centres[z])}", centres[z]) for z in zones],
    )


def plot_viewport(pictures: Pictures, centres: Mapping[str, Centre], title: str, stem: Path) -> None:
    reference, centre = next(iter(pictures.values())), centres["view"]
    flat = _crops(reference, f"The panorama at {_place(centre)}", centre, VIEW_DEGREES)
    _sheet(stem, pictures, title, [flat, _views(reference, f"A {VIEW_DEGREES}° viewport there", centre, VIEW_DEGREES)])


def plot_pole(pictures: Pictures, centres: Mapping[str, Centre], title: str, stem: Path) -> None:
    """The pole that is nearer to the polar crop."""
    reference, south = next(iter(pictures.values())), centres["polar"].latitude < 0
    heading = f"A {POLE_DEGREES}° viewport straight {'down' if south else 'up'}"
    _sheet(stem, pictures, title, [_views(reference, heading, Centre(0, -90 if south else 90), POLE_DEGREES)])


def plot_features(maps: Mapping[str, Mapping[str, Path]], image: str, stem: Path) -> None:
    """`maps` are grey pictures, by method and block."""
    depth = max(map(len, maps.values()))
    with drawing(stem, 0.5 + 1.0 * depth) as figure:
        panels = figure.subplots(depth, len(maps), squeeze=False)
        for axes in panels.flat:
            axes.set_axis_off()
        for column, (label, blocks) in zip(panels.T, maps.items(), strict=True):
            for axes, (block, path) in zip(column, blocks.items(), strict=False):
                shown = axes.imshow(read_image(path)[..., 0], "viridis", vmin=0, vmax=255)
                axes.set_title(wrapped(f"{label}, block {block}", 30), pad=2)
        bar = figure.colorbar(shown, ax=panels, location="bottom", aspect=50, pad=0.02)
        bar.set_ticks([0, 255], labels=["low", "high"])
        bar.set_label(wrapped(f"Mean |feature|, scaled for each map: {image}"), labelpad=1)
