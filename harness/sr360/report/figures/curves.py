"""A training run's loss and validation score against the step."""

from pathlib import Path

import pandas as pd

from sr360.report.figures.style import COLOURS, drawing, wrapped


def plot_curves(table: Path, title: str) -> None:
    """Writes the figure beside the CSV file."""
    curves = pd.read_csv(table)
    validated = curves.dropna(subset="val_ws_psnr")
    with drawing(table.with_suffix(""), 3.2) as figure:
        loss, quality = figure.subplots(2, 1, sharex=True)
        loss.plot(curves["step"], curves["loss"], color=COLOURS[4], linewidth=1)
        # The first steps' losses would flatten the rest of the curve.
        low, usual = curves["loss"].quantile([0, 0.95])
        if usual > low:
            loss.set_ylim(low - 0.1 * (usual - low), usual + (usual - low))
        loss.set(ylabel="Training loss")
        quality.plot(validated["step"], validated["val_ws_psnr"], color=COLOURS[7], marker="o")
        quality.set(xlabel="Step", ylabel="Validation WS-PSNR (dB)")
        figure.suptitle(wrapped(title))
