"""`python benchmarks/pipeline.py`: a long run against its network alone, and how a run grows with its images."""

import tempfile
from pathlib import Path

import pandas as pd

from timing import harness, machine, write_scenes


def measure(folder: Path, method: str, count: int, width: int) -> None:
    write_scenes(folder / "images", count, width, ".jpg")
    flags = ("run", "--methods", method, "--dataset", "images", "--runtime", "local", "--out", "out")
    (first, peak), (again, _) = (harness(*flags, store=folder / "store") for _ in range(2))
    alone = count * pd.read_csv(folder / "out/summary.csv")["seconds"][0]
    figures = f"{first:.1f} | {alone:.1f} | {first / alone:.2f}× | {peak:.0f} | {again:.1f}"
    print(f"| {method}, {count} of {width}×{width // 2} | {figures} |", flush=True)


if __name__ == "__main__":
    print(f"{machine()}\n\n| Run | Seconds | Network alone | Ratio | Peak (MB) | Repeated |\n|---|--:|--:|--:|--:|--:|")
    for case in (("oda_srn", 300, 2048), ("srcnn", 300, 512), ("srcnn", 3000, 512)):
        with tempfile.TemporaryDirectory() as name:
            measure(Path(name), *case)
