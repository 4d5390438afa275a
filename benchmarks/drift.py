"""`python benchmarks/drift.py [DATASET [PRECISION...]]`: how far sixteen bits move the shipped networks' scores."""

import sys
import tempfile
from pathlib import Path

import pandas as pd

from timing import dataset_argument, harness, machine

if __name__ == "__main__":
    precisions, scores, costs = sys.argv[2:] or ["float16", "bfloat16"], {}, {}
    with tempfile.TemporaryDirectory() as name:
        for precision in ("float32", *precisions):
            flags = (
                "--dataset",
                dataset_argument(),
                "--runtime",
                "local",
                "--precision",
                precision,
                "--out",
                precision,
            )
            harness("run", *flags, store=Path(name, "store"))
            scores[precision] = pd.read_csv(Path(name, precision, "scores.csv"), index_col=["method", "image"])[
                "ws_psnr"
            ]
            costs[precision] = pd.read_csv(Path(name, precision, "summary.csv"), index_col="method")["seconds"]
    print(f"{machine()}\n\n| Method | Precision | Largest drift on an image (dB) | Speed |\n|---|---|--:|--:|")
    for precision in precisions:
        drifts = (scores[precision] - scores["float32"]).abs().groupby("method", sort=False).max()
        for method, drift in drifts.items():
            print(
                f"| {method} | {precision} | {drift:.4f} | {costs['float32'][method] / costs[precision][method]:.2f}× |"
            )
