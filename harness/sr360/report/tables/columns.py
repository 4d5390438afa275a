"""Columns of measured figures, with their intervals, and with the best and second best marked."""

from typing import Any

import numpy as np
import pandas as pd

from sr360.report.tables.table import BLANK, Cell, Column
from sr360.results.files import METRICS, Results, at_scale
from sr360.results.statistics import Estimate, all_leads, grids, places

# Heading, and the unit in which summary.csv's column is shown.
HEADINGS = {
    "ws_psnr": ("WS-PSNR (dB)", 1),
    "ws_ssim": ("WS-SSIM", 1),
    "vp_psnr": ("VP-PSNR (dB)", 1),
    "vp_ssim": ("VP-SSIM", 1),
    "params": ("Params (M)", 1e6),
    "gmacs": ("MACs (G)", 1),
    "gflops": ("FLOPs (G)", 1),
    "seconds": ("Time (s)", 1),
    "peak_mb": ("Peak (MB)", 1),
}
# How many times lower a cost must be to count as a lead. Only time is noisy.
CLEAR_RATIO = {"seconds": 1.1, "gflops": 1.001, "gmacs": 1.001, "peak_mb": 1.001, "params": 1.0}


def figure_text(column: str, value: float) -> str:
    """`value` is in the column's unit."""
    if np.isinf(value):
        return "∞"
    if column in METRICS:
        return f"{value:.{2 if column.endswith('psnr') else 4}f}"
    # At least three significant digits, without an exponent.
    return f"{value:.{min(max(2 - int(np.floor(np.log10(value))), 0), 4) if value > 0 else 0}f}"


def figure_cell(column: str, value: Any, margin: Any = None, place: str = "", form: str = "{}") -> Cell:
    if pd.isna(value):
        return Cell(BLANK)
    text = form.format(figure_text(column, value))
    if pd.isna(margin):
        return Cell(text, float(value), place=place)
    return Cell(text, float(value), float(margin), figure_text(column, margin), place)


def _places(results: Results, scale: Any, name: str) -> dict[str, str]:
    if name in METRICS:
        by_method = grids(at_scale(results.scores, scale), name)
        leads = all_leads(by_method)
        return places(sorted(by_method, key=lambda key: -by_method[key].mean()), lambda *pair: leads[pair].above_zero)
    rows = results.rows(scale)
    costs = rows[(rows["params"] > 0).fillna(False)].set_index("method")[name].dropna().sort_values()
    return places(list(costs.index), lambda first, second: bool(costs[first] * CLEAR_RATIO[name] < costs[second]))


def measured(results: Results, scale: Any, name: str, methods: list[str], *, marked: bool = True) -> Column:
    heading, unit = HEADINGS[name]
    rows = results.rows(scale).set_index("method")
    marks = _places(results, scale, name) if marked else {}

    def cell(method: str) -> Cell:
        if method not in rows.index:
            return Cell(BLANK)
        row: Any = rows.loc[method]
        at_least = "≥" if name in ("gmacs", "gflops") and row.uncounted else ""
        wall = "†" if name == "seconds" and row.timing == "wall" else ""
        return figure_cell(
            name, row[name] / unit, row.get(f"{name}_ci"), marks.get(method, ""), f"{at_least}{{}}{wall}"
        )

    return Column(name, heading, [cell(method) for method in methods])


def lead_cell(lead: Estimate, metric: str = "ws_psnr") -> Cell:
    digits = 3 if metric.endswith("psnr") else 4
    if pd.isna(lead.margin):
        return Cell(f"{lead.mean:+.{digits}f}", lead.mean)
    return Cell(f"{lead.mean:+.{digits}f}", lead.mean, lead.margin, f"{lead.margin:.{digits}f}")


def p_cell(lead: Estimate) -> Cell:
    return Cell("<0.001" if lead.p < 0.001 else f"{lead.p:.3f}", lead.p)
