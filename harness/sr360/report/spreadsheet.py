"""CSV in which text stays text: a cell that a spreadsheet would take for a formula gets a leading apostrophe."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from sr360.files import write_text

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
