"""Where on the sphere the error lies: by latitude, and beside the ±180° seam."""

from pathlib import Path

import numpy as np
import pandas as pd

from sr360.metrics.definitions import PEAK
from sr360.report.figures.style import drawing, look, wrapped


def plot_errors(rows: pd.DataFrame, errors: pd.DataFrame, title: str, stem: Path) -> None:
    """The lower panels show gains over the first method, since the scenes move the curves more than the methods do."""
    decibels = errors.assign(psnr=10 * np.log10(PEAK**2 / errors["mse"].where(errors["mse"] > 0)))
    curves = decibels.pivot_table("psnr", ["along", "position"], "method", dropna=False)
    shown = [(place, row) for place, row in enumerate(rows.itertuples()) if row.method in curves]
    first = shown[0][1]
    with drawing(stem, 3.9 + 0.07 * len(shown)) as figure:
        panels = figure.subplots(2, 2, sharex="col").T
        for (level, gain), along in zip(panels, ("latitude", "seam"), strict=True):
            part = curves[curves.index.get_level_values("along") == along].droplevel("along").dropna(how="all")
            for place, row in shown:
                style = look(place) | {"markersize": 2.5, "linewidth": 0.7, "markevery": (place % 3, 3)}
                style["linestyle"] = "--" if row is first else "-"
                level.plot(part[row.method], **style)
                gain.plot(part[row.method] - part[first.method], **style)
        (level, gain), (_, seam) = panels
        level.set_ylabel("PSNR (dB)")
        gain.set(xlabel="Latitude (°)", xticks=range(-90, 91, 45), ylabel=wrapped(f"Gain over {first.label} (dB)", 28))
        seam.set_xlabel("Pixels from ±180°")
        names = [wrapped(str(row.label), 30) for _, row in shown]
        figure.legend(level.lines, names, loc="outside lower center", ncols=2, markerscale=1.6, labelspacing=0.3)
        figure.suptitle(wrapped(title))
