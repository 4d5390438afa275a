"""Scores a pair of arrays with the numba kernels, on all cores."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sr360.metrics import kernels
from sr360.metrics.definitions import WINDOW, View, views
from sr360.parallel import in_threads

# Fixed, so that scores do not depend on the number of threads.
BAND_ROWS = 128


def _rows(image: NDArray[Any]) -> NDArray[Any]:
    rows = np.ascontiguousarray(image).reshape(len(image), -1)
    # numba compiles writable and read-only arrays apart, so all are passed as read-only.
    rows.flags.writeable = False
    return rows


class ArrayPair:
    def __init__(self, a: NDArray[Any], b: NDArray[Any]) -> None:
        self.height, self.width, self.channels = a.shape
        self.a, self.b = _rows(a), _rows(b)

    def row_errors(self) -> NDArray[np.float64]:
        return kernels.squared_errors(self.a, self.b)

    def row_similarities(self) -> NDArray[np.float64]:
        def band(top: int) -> NDArray[np.float64]:
            rows = slice(top, top + BAND_ROWS + WINDOW - 1)
            return kernels.similarities(self.a[rows], self.b[rows], self.channels)

        return np.concatenate(list(in_threads(band, range(0, self.height - WINDOW + 1, BAND_ROWS))))

    def viewport_means(self) -> tuple[float, float]:
        def compare(view: View) -> tuple[float, float]:
            a, b = map(_rows, kernels.cut_view(self.a, self.b, *view))
            return kernels.squared_errors(a, b).mean(), kernels.similarities(a, b, 3).mean()

        error, similarity = np.mean(list(in_threads(compare, views(self.height, self.width))), axis=0)
        return error, similarity
