"""One look for every figure: colour-blind safe, and each method told by its shape as well as its colour."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from sr360.files import replacing

# Okabe and Ito's palette. Its length and that of MARKERS have no common factor.
COLOURS = ["#000000", "#E69F00", "#56B4E9", "#009E73", "#0072B2", "#CC79A7", "#777777", "#D55E00"]
MARKERS = "Xos^DvPp*"
SETTINGS: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # a name may hold dollar signs
    "axes.formatter.use_mathtext": False,
}
FORMATS = (".png", ".pdf")


def look(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


@contextmanager
def drawing(stem: Path, width: float, height: float) -> Iterator[Figure]:
    """A figure of that size in inches, saved as PNG and PDF when the block ends."""
    with matplotlib.rc_context(SETTINGS):
        figure = Figure((width, height), layout="constrained")
        yield figure
        for suffix in FORMATS:
            with replacing(stem.with_name(stem.name + suffix)) as draft:
                figure.savefig(draft, dpi=200, metadata={"CreationDate": None} if suffix == ".pdf" else None)
