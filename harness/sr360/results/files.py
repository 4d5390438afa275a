"""The result files: scores.csv, summary.csv, errors.csv and run.json."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from sr360.errors import InputError
from sr360.files import read_json, write_json, write_text
from sr360.results.record import checked_record
from sr360.results.statistics import grids, mean_of

METRICS = ["ws_psnr", "ws_ssim", "vp_psnr", "vp_ssim"]
KEY = {"method": str, "scale": "Int64"}
SCORE_COLUMNS = KEY | {"image": str} | dict.fromkeys(METRICS, float) | {"seed": "Int64"}
SUMMARY_COLUMNS = (
    KEY
    | {"status": str}
    | dict.fromkeys(METRICS, float)
    | {"params": "Int64"}
    | dict.fromkeys(["gmacs", "gflops", "seconds", "peak_mb"], float)
    | {f"{metric}_ci": float for metric in METRICS}
    | dict.fromkeys(["label", "preset", "timing", "uncounted", "weights", "reason"], str)
)
ERROR_COLUMNS = KEY | {"along": str, "position": float, "mse": float}
FILES = {"summary": SUMMARY_COLUMNS, "scores": SCORE_COLUMNS, "errors": ERROR_COLUMNS}
Rows = list[dict[str, Any]]


def _frame(rows: Rows, columns: dict[str, Any]) -> pd.DataFrame:
    blank = {name: "" if kind is str else None for name, kind in columns.items()}
    return pd.DataFrame([blank | row for row in rows], columns=list(columns)).astype(columns)


def at_scale(frame: pd.DataFrame, scale: Any) -> pd.DataFrame:
    """The scale is missing for outputs that were made elsewhere."""
    return frame[frame["scale"].isna() if pd.isna(scale) else frame["scale"].isin([scale])]


def of_row(frame: pd.DataFrame, method: str, scale: Any) -> pd.DataFrame:
    return at_scale(frame[frame["method"] == method], scale)


def means(scores: pd.DataFrame, row: dict[str, Any]) -> dict[str, float]:
    """What a summary row says of its per-image scores."""
    own = of_row(scores, row["method"], row["scale"])
    found: dict[str, float] = {}
    for metric in METRICS:
        for grid in grids(own, metric).values():
            estimate = mean_of(grid)
            found |= {metric: estimate.mean, f"{metric}_ci": estimate.margin}
    return found


def _told_apart(summary: pd.DataFrame) -> pd.DataFrame:
    """Methods that share a label get their names added, unless the label is the name. So does a "Reference"."""
    while True:
        labels, names = summary["label"].map(lambda label: " ".join(label.split())).astype(str), summary["method"]
        shared = (names.groupby(labels).transform("nunique") > 1) & (labels.str.lower() != names)
        if not (unclear := shared | (labels == "Reference")).any():
            return summary
        summary = summary.assign(label=summary["label"].mask(unclear, labels + " (" + names + ")"))


@dataclass(frozen=True)
class Results:
    record: dict[str, Any]
    summary: pd.DataFrame  # a row for each method and scale
    scores: pd.DataFrame  # a row for each of those, each image and each seed
    errors: pd.DataFrame  # for each of those, the squared error by latitude and beside the seam
    studies: dict[str, "Results"] = field(default_factory=dict)  # what `harness paper` runs beside the comparison

    def __post_init__(self) -> None:
        object.__setattr__(self, "summary", _told_apart(self.summary))

    @classmethod
    def from_rows(cls, record: dict[str, Any], summary: Rows, scores: Rows, errors: Rows) -> "Results":
        """Adds to each summary row the means of its per-image scores."""
        per_image = _frame(scores, SCORE_COLUMNS)
        per_method = _frame([row | means(per_image, row) for row in summary], SUMMARY_COLUMNS)
        return cls(record, per_method, per_image, _frame(errors, ERROR_COLUMNS))

    @classmethod
    def load(cls, folder: Path) -> "Results":
        try:
            record = checked_record(read_json(folder / "run.json"))
            frames = {name: read_csv(folder / f"{name}.csv", columns) for name, columns in FILES.items()}
            _check_rows(record, frames["summary"], frames["scores"])
        except (OSError, ValueError) as error:
            raise InputError(f"{folder} cannot be read as a results folder: {error}") from error
        studies = {name: cls.load(folder / "studies" / name) for name in record.get("paper", {}).get("studies", [])}
        return cls(record, frames["summary"], frames["scores"], frames["errors"], studies)

    def save(self, folder: Path) -> None:
        write_json(folder / "run.json", self.record)
        for name in FILES:
            write_csv(folder / f"{name}.csv", getattr(self, name))
        for name, study in self.studies.items():
            study.save(folder / "studies" / name)

    @property
    def complete(self) -> bool:
        return bool((self.summary["status"] == "ok").all()) and all(study.complete for study in self.studies.values())

    @property
    def scales(self) -> list[Any]:
        return list(self.summary["scale"].drop_duplicates())

    def rows(self, scale: Any) -> pd.DataFrame:
        return at_scale(self.summary, scale)

    def entries(self, method: str, scale: Any) -> list[dict[str, Any]]:
        """What run.json says of a row, for each of its seeds."""
        return [each for each in self.record["methods"] if (each["name"], str(each["scale"])) == (method, str(scale))]

    def made_here(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows without those that `harness score` took from a folder."""
        if "outputs" not in self.record:
            return rows
        return rows.loc[[bool(self.entries(*key)) for key in zip(rows["method"], rows["scale"], strict=True)]]


def _check_rows(record: dict[str, Any], summary: pd.DataFrame, scores: pd.DataFrame) -> None:
    """Paired tests need every image of every row once."""
    if summary.duplicated(list(KEY)).any():
        raise ValueError("summary.csv has a method twice at one scale")
    if scores[METRICS].isna().any(axis=None):
        raise ValueError("scores.csv has an empty score")
    images = sorted(image["name"] for image in record.get("dataset", {}).get("images", []))
    scored = set()
    for (method, scale, _), names in scores.groupby([*KEY, "seed"], dropna=False)["image"]:
        scored.add((method, str(scale)))
        if sorted(names) != images:
            raise ValueError(f"the images of {method} in scores.csv are not those of run.json")
    done = summary[summary["status"] == "ok"] if images else summary[:0]
    if scored != {(method, str(scale)) for method, scale in zip(done["method"], done["scale"], strict=True)}:
        raise ValueError("summary.csv and scores.csv list different methods")


RISKY_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def guarded(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.startswith(RISKY_STARTS) else value


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    texts = {name: frame[name].map(guarded) for name in frame if not pd.api.types.is_numeric_dtype(frame[name])}
    safe = frame.assign(**{str(name): column for name, column in texts.items()})
    write_text(path, safe.to_csv(index=False, float_format="%.9g", lineterminator="\n"))


def read_csv(path: Path, types: Mapping[str, Any]) -> pd.DataFrame:
    """Names such as `001` and `NA` come back as they were written."""
    numbers = {name: [""] for name, kind in types.items() if kind is not str}
    try:
        frame = pd.read_csv(path, usecols=list(types), dtype=dict(types), keep_default_na=False, na_values=numbers)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path.name} is not as sr360 wrote it; was it saved from a spreadsheet? {error}") from error
    frame = frame[list(types)]
    return frame.assign(**{name: frame[name].str.removeprefix("'") for name in types if name not in numbers})
