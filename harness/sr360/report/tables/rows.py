"""The rows that a note covers, and how it names them. All are parts of a run's summary."""

import pandas as pd


def networks(rows: pd.DataFrame) -> pd.DataFrame:
    """Those that have parameters, or may have."""
    return rows[(rows["params"] != 0).fillna(True) | (rows["weights"] != "")]


def named(some: pd.DataFrame, rows: pd.DataFrame) -> str:
    """With their scales, where a label has other rows too."""
    others = set(rows.drop(some.index)["label"])
    pairs = zip(some["label"], some["scale"], strict=True)
    names = (f"{label} ×{scale}" if label in others and pd.notna(scale) else label for label, scale in pairs)
    return ", ".join(dict.fromkeys(names))


def whose(form: str, some: pd.DataFrame, rows: pd.DataFrame, every: str = "") -> str:
    """Their names in `form`, or `every` if they are all the rows."""
    return every if len(some) == len(rows) else form.format(named(some, rows))
