"""`python benchmarks/data.py`: preparing full-size images, and the search for duplicates among 2600."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from sr360.data.fingerprint import fingerprint, similar_pairs
from timing import blotches, harness, machine, seconds, write_scenes

DEFINITION = """
name = "trial"
description = ""
sizes = { val = 0.1, test = 0.1 }
parts = [{ label = "trial", source = "trial" }]
sources.trial.licence = ""
"""


def measure_preparation(suffix: str, counts: tuple[int, ...], protocol: str = "paper") -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "datasets/trial").mkdir(parents=True)
        (folder / "datasets/trial/dataset.toml").write_text(DEFINITION)
        for count in counts:
            write_scenes(folder / "images", count, 2048, suffix)
            flags = ("--source", "trial=images", "--protocol", protocol)
            elapsed, peak = harness("data", "prepare", "trial", *flags, store=folder / f"store{count}")
            made = len(list(folder.glob(f"store{count}/inputs/*.png")))
            print(f"| {made} {suffix[1:].upper()} | {protocol} | {made / elapsed:.1f} | {peak:.0f} |")


if __name__ == "__main__":
    print(f"{machine()}\n\n| 2048×1024 files | Protocol | Images a second | Peak (MB) |\n|---|---|--:|--:|")
    measure_preparation(".jpg", (100, 400))
    measure_preparation(".png", (100,))
    measure_preparation(".jpg", (100,), "osrt")
    fingerprints = [fingerprint(np.asarray(blotches(seed, 128))) for seed in range(2600)]
    search = partial(similar_pairs, fingerprints)
    print(f"\nDuplicates among 2600: {seconds(lambda: list(search()), 3):.1f} s")
