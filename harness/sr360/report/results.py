"""The three result files: scores.csv, summary.csv and run.json."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from sr360.errors import InputError
from sr360.files import read_json, write_json
from sr360.report.spreadsheet import read_csv, write_csv

FORMAT = 1
METRICS = ["ws_psnr", "ws_ssim", "vp_psnr", "vp_ssim"]
KEY = ["method", "scale"]
SCORE_COLUMNS = {"method": str, "scale": "Int64", "image": str} | dict.fromkeys(METRICS, float)
SUMMARY_COLUMNS = (
    {"method": str, "scale": "Int64", "status": str}
    | dict.fromkeys(METRICS, float)
    | {"params": "Int64"}
    | dict.fromkeys(["gmacs", "gflops", "seconds", "peak_mb"], float)
    | dict.fromkeys(["label", "preset", "timing", "uncounted", "weights", "reason"], str)
)


def _frame(rows: list[dict[str, Any]], columns: dict[str, Any]) -> pd.DataFrame:
    blank = {name: "" if kind is str else None for name, kind in columns.items()}
    return pd.DataFrame([blank | row for row in rows], columns=list(columns)).astype(columns)


@dataclass(frozen=True)
class Results:
    record: dict[str, Any]
    summary: pd.DataFrame  # a row for each method and scale
    scores: pd.DataFrame  # a row for each of those and each image

    @classmethod
    def from_rows(
        cls, record: dict[str, Any], summary: list[dict[str, Any]], scores: list[dict[str, Any]]
    ) -> "Results":
        """Adds to each summary row the means of its per-image scores."""
        per_image, per_method = _frame(scores, SCORE_COLUMNS), _frame(summary, SUMMARY_COLUMNS)
        means = per_image.groupby(KEY, dropna=False, as_index=False)[METRICS].mean()
        merged = per_method.drop(columns=METRICS).merge(means, on=KEY, how="left")
        return cls(record, merged[list(SUMMARY_COLUMNS)], per_image)

    @classmethod
    def load(cls, folder: Path) -> "Results":
        try:
            record = read_json(folder / "run.json")
            if record["format"] > FORMAT:
                raise InputError(f"it has format {record['format']}, which needs a newer sr360")
            return cls(
                record,
                read_csv(folder / "summary.csv", SUMMARY_COLUMNS),
                read_csv(folder / "scores.csv", SCORE_COLUMNS),
            )
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{folder} cannot be read as a results folder: {error}") from error

    def save(self, folder: Path) -> None:
        write_json(folder / "run.json", self.record)
        write_csv(folder / "scores.csv", self.scores)
        write_csv(folder / "summary.csv", self.summary)

    @property
    def complete(self) -> bool:
        return bool((self.summary["status"] == "ok").all())
