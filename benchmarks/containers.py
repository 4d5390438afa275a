"""`python benchmarks/containers.py [FOLDER]`: the same run locally and in Docker, once the images are built."""

import tempfile
from pathlib import Path

import pandas as pd

from timing import dataset_argument, harness, machine


def measure(dataset: str, folder: Path) -> None:
    harness("profile", "--runtime", "docker", "--size", "64x32", store=folder / "build")
    seconds, scores = {}, {}
    for runtime in ("local", "docker"):
        flags = ("--runtime", runtime, "--dataset", dataset, "--out", runtime)
        seconds[runtime], _ = harness("run", *flags, store=folder / f"{runtime}-store")
        scores[runtime] = pd.read_csv(folder / runtime / "scores.csv", index_col=["method", "image"])
    methods = len(scores["local"].groupby("method"))
    difference = (scores["docker"] - scores["local"])[["ws_psnr", "vp_psnr"]].abs().max(axis=None)
    print(f"{machine()}; {methods} methods on {len(scores['local']) // methods} images")
    print(
        f"Local {seconds['local']:.0f} s, Docker {seconds['docker']:.0f} s: {seconds['docker'] / seconds['local']:.2f}×"
    )
    print(f"Extra for each method: {(seconds['docker'] - seconds['local']) / methods:.1f} s")
    print(f"Largest difference on any image: {difference:g} dB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        measure(dataset_argument(), Path(name))
