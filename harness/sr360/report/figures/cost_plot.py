"""Quality against FLOPs, time and parameters, with the Pareto front of each."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from sr360.report.figures.style import drawing, look, wrapped

COSTS = {
    "gflops": ("GFLOPs per image", 1),
    "seconds": ("Seconds per image", 1),
    "params": ("Parameters (millions)", 1e6),
}


def pareto_front(costs: pd.Series, qualities: pd.Series) -> list[tuple[float, float]]:
    """The points that no other point beats on both counts, cheapest first."""
    front: list[tuple[float, float]] = []
    for cost, quality in sorted(zip(costs, qualities, strict=True), key=lambda point: (point[0], -point[1])):
        if not front or quality > front[-1][1]:
            front.append((cost, quality))
    return front


def _panel(axes: Axes, networks: pd.DataFrame, column: str) -> None:
    title, unit = COSTS[column]
    costs = networks[column].astype(float) / unit
    known = networks[costs > 0]
    axes.set_xlabel(title)
    if known.empty:
        axes.set_xticks([])
        return
    costs = costs[known.index]
    axes.step(*zip(*pareto_front(costs, known["ws_psnr"]), strict=True), where="post", color="#bbbbbb", linewidth=1)
    for place, cost, quality in zip(known["place"], costs, known["ws_psnr"], strict=True):
        axes.plot(cost, quality, markersize=5.5, markeredgecolor="white", markeredgewidth=0.4, **look(place))
    axes.set_xscale("log")
    axes.set_xlim(costs.min() / 1.6, costs.max() * 1.6)
    spread = costs.max() / costs.min()
    axes.xaxis.set_major_locator(LogLocator(subs=(1,) if spread > 100 else (1, 3) if spread > 10 else (1, 2, 5)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())


def plottable(rows: pd.DataFrame) -> pd.DataFrame:
    numbered = rows.assign(place=range(len(rows)))
    return numbered[(numbered["ws_psnr"] < np.inf) & numbered["seconds"].notna()]


def plot_costs(rows: pd.DataFrame, title: str, stem: Path) -> None:
    """Methods without parameters, such as bicubic, are lines: a logarithmic axis has no place for them."""
    rows = plottable(rows)
    is_line = (rows["params"] == 0).fillna(False)
    with drawing(stem, max(3.6, 0.3 * len(rows))) as figure:
        *panels, corner = figure.subplots(2, 2, sharey=True).flat
        handles = []
        for place, quality, line in zip(rows["place"], rows["ws_psnr"], is_line, strict=True):
            style = look(place) | ({"marker": "", "linestyle": "--", "linewidth": 1} if line else {"linestyle": ""})
            handles.append(Line2D([], [], **style))
            for axes in panels if line else ():
                axes.axhline(quality, **style)
        for axes, column in zip(panels, COSTS, strict=True):
            _panel(axes, rows[~is_line], column)
        for axes in panels[::2]:
            axes.set_ylabel("WS-PSNR (dB)")
        panels[0].margins(y=0.08)
        panels[0].ticklabel_format(axis="y", useOffset=False)
        handles.append(Line2D([], [], color="#bbbbbb", linewidth=1))
        names = [wrapped(label, 22) for label in (*rows["label"], "Pareto front")]
        corner.legend(handles, names, loc="upper left", labelspacing=0.3, borderpad=0.2).set_in_layout(False)
        corner.set_axis_off()
        figure.suptitle(wrapped(title))
