"""Decides which figures a run's files allow, and draws them."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from sr360.console import say
from sr360.images import read_image
from sr360.parallel import in_threads
from sr360.report.figures import comparisons
from sr360.report.figures.cost_plot import plot_costs, plottable
from sr360.report.figures.crops import Framing, choose
from sr360.report.figures.distortion import plot_distortion
from sr360.report.figures.error_plot import plot_errors
from sr360.report.figures.features import plot_features
from sr360.report.tables.summary import title
from sr360.results.files import Results, at_scale
from sr360.results.pictures import REFERENCE, Files, feature_maps, picture_place

COMPARISONS = {
    "figure6": (comparisons.plot_crops, "Central and polar crops"),
    "figure7": (comparisons.plot_viewport, "Panorama and viewport"),
    "figure8": (comparisons.plot_pole, "The view at the pole"),
}
Drawn = Iterator[tuple[str, str]]  # each figure's name and caption


def references(results: Results, files: Files, scale: object) -> dict[str, Path]:
    names = (image["name"] for image in results.record["dataset"]["images"])
    return {name: files[place] for name in names if (place := picture_place(REFERENCE, scale, name)) in files}


def _plots(results: Results, folder: Path) -> Drawn:
    for scale in filter(pd.notna, results.scales):
        rows = results.rows(scale)
        if len(plottable(rows)):
            plot_costs(rows, title(results, scale), folder / f"quality-cost-x{scale}")
            yield f"quality-cost-x{scale}", f"Quality against cost at ×{scale}"
        errors = at_scale(results.errors, scale)
        if errors["method"].isin(rows["method"]).any():
            plot_errors(rows, errors, title(results, scale), folder / f"errors-x{scale}")
            yield f"errors-x{scale}", f"Error by latitude and beside the seam at ×{scale}"


def _features(results: Results, files: Files, folder: Path) -> Drawn:
    rows = results.rows(results.scales[0])[::-1]
    found = {str(row.label): feature_maps(files, str(row.method)) for row in rows.itertuples()}
    if maps := {label: blocks for label, (_, blocks) in found.items() if blocks}:
        plot_features(maps, found[next(iter(maps))][0], folder / "figure5")
    if maps or "figures/figure5.png" in files:
        yield "figure5", "Feature maps"


def _comparisons(results: Results, files: Files, wanted: list[str], framing: Framing, folder: Path) -> Drawn:
    scale = results.scales[0]
    if not (candidates := references(results, files, scale)):
        say(f"The output images are not there, so {', '.join(wanted)} cannot be drawn again.", "yellow")
        yield from ((name, COMPARISONS[name][1]) for name in wanted if f"figures/{name}.png" in files)
        return
    chosen = choose(candidates, framing)
    methods = {"Reference": REFERENCE} | {str(row.label): str(row.method) for row in results.rows(scale).itertuples()}
    places = {label: picture_place(method, scale, str(chosen.image)) for label, method in methods.items()}
    paths = {label: files[place] for label, place in places.items() if place in files}
    pictures = dict(zip(paths, in_threads(read_image, paths.values()), strict=True))
    for name in wanted:
        plot, caption = COMPARISONS[name]
        plot(pictures, chosen.centres, f"{chosen.image}, ×{scale}", folder / name)
        yield name, caption


def draw_figures(results: Results, files: Files, folder: Path) -> Drawn:
    framing = Framing.parse(**results.record["framing"]) if "framing" in results.record else Framing()
    parts = results.record.get("paper", {}).get("parts", [])
    yield from _plots(results, folder)
    if "figure1" in parts:
        plot_distortion(folder / "figure1")
        yield "figure1", "Distortion by latitude"
    if not results.scales or "dataset" not in results.record:
        return
    if "figure5" in parts:
        yield from _features(results, files, folder)
    if wanted := [name for name in COMPARISONS if name in parts or framing != Framing()]:
        yield from _comparisons(results, files, wanted, framing, folder)
