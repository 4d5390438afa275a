"""The paper's figure 5: what the blocks of ODA-SRN and RCAN put out."""

from collections.abc import Mapping
from pathlib import Path

from sr360.images import read_image
from sr360.report.figures.style import drawing, wrapped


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
