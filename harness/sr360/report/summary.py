"""The table of a run, one for each scale, with what a reader must know to trust it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from sr360.report.results import METRICS, Results
from sr360.report.table import Table

BLANK = "–"
# Heading, and the unit in which summary.csv's column is shown.
COLUMNS = {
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


def figure_text(column: str, value: Any) -> str:
    if pd.isna(value):
        return BLANK
    if np.isinf(value):
        return "∞"
    value /= COLUMNS[column][1]
    if column in METRICS:
        return f"{value:.{2 if column.endswith('psnr') else 4}f}"
    # At least three significant digits, without an exponent.
    return f"{value:.{min(max(2 - int(np.floor(np.log10(value))), 0), 4) if value else 0}f}"


def _cell(row: Any, column: str) -> str:
    if row.status != "ok":
        return ""
    text = figure_text(column, getattr(row, column))
    if column in ("gmacs", "gflops") and row.uncounted:
        return f"≥{text}"
    return f"{text}†" if column == "seconds" and row.timing == "wall" else text


def subject(record: dict[str, Any]) -> str:
    """What the figures were measured on."""
    if "dataset" not in record:
        return "costs, without weights"
    dataset = record["dataset"]
    count, total = len(dataset["images"]), dataset["test_size"]
    images = (
        f"{count} test image{'s' * (count != 1)}" if count == total else f"the first {count} of {total} test images"
    )
    return f"{dataset['name']}, {images}" + (" (a demonstration)" if dataset["demonstration"] else "")


def _setting_notes(record: dict[str, Any], scale: Any) -> Iterator[str]:
    if dataset := record.get("dataset"):
        if dataset["demonstration"]:
            yield "This is a demonstration on synthetic scenes. Its scores say nothing about real panoramas."
        elif composition := dataset.get("composition"):
            origins = {
                split: " + ".join(f"{n} {part}" for part, n in parts.items()) for split, parts in composition.items()
            }
            yield f"Composition: {'; '.join(f'{split} {text}' for split, text in origins.items())}."
        protocol = record["protocol"]
        yield f"Protocol {protocol['name']} v{protocol['version']}: {protocol['summary']}."
        yield "Scores are means over the images. VP is the six viewports."
        if trimmed := sum(f"x{scale}" in image.get("trimmed_to", {}) for image in dataset["images"]):
            yield f"Trimmed to a 2:1 size that the scale divides: {trimmed} of the images (see run.json)."
    if hardware := record.get("hardware"):
        machine = hardware.get("gpu") or f"{hardware['cpu']} (threads: {hardware['threads']})"
        width, height = record["cost_sizes"][f"x{scale}"]
        yield (
            f"Costs are for one {width}×{height} output. FLOPs are 2 × MACs. Time is the median forward pass in "
            f"{record['precision']} on {machine}, {record['runtime']} runtime. Peak is tensor memory."
        )


def _row_notes(rows: pd.DataFrame, scores: pd.DataFrame) -> Iterator[str]:
    weighted = rows[(rows["weights"] != "") & (rows["status"] == "ok")]
    for (preset, origin), group in weighted.groupby(["preset", "weights"], sort=False):
        owners = "" if len(group) == len(weighted) else f" of {', '.join(group['label'])}"
        yield f"Weights{owners}: {preset} preset; {origin}."
    row: Any
    for row in rows.itertuples():
        if row.status != "ok":
            yield f"{row.label} {row.status}. {row.reason}"
        if row.uncounted:
            yield f"≥ {row.label} also uses operations that could not be counted: {row.uncounted}."
        if row.timing == "wall":
            yield f"† {row.label}: wall time of its command per image, start-up and files included."
        exact = scores[(scores["method"] == row.method) & (scores[["ws_psnr", "vp_psnr"]] == np.inf).any(axis=1)]
        if len(exact):
            yield f"∞ {row.label} equals the reference on {', '.join(exact['image'])}, so its mean PSNR is infinite."


def by_scale(results: Results) -> Iterator[tuple[Any, pd.DataFrame, pd.DataFrame]]:
    """Each scale with its summary rows and scores. The scale is missing for outputs that were made elsewhere."""
    for scale, rows in results.summary.groupby("scale", dropna=False, sort=False):
        yield scale, rows, results.scores[results.scores["scale"].isin([scale])]


def summary_tables(results: Results) -> list[Table]:
    record = results.record
    columns = [name for name in COLUMNS if ("dataset" if name in METRICS else "hardware") in record]
    return [
        Table(
            title=subject(record) if pd.isna(scale) else f"×{scale}: {subject(record)}",
            headings=["Method", *(COLUMNS[name][0] for name in columns)],
            rows=[
                [
                    str(row.label) + (f" ({row.status})" if row.status != "ok" else ""),
                    *(_cell(row, name) for name in columns),
                ]
                for row in rows.itertuples()
            ],
            notes=[*_setting_notes(record, scale), *_row_notes(rows, scores)],
        )
        for scale, rows, scores in by_scale(results)
    ]
