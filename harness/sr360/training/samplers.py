"""Training data: full-height strips of panoramas, so that every row keeps its latitude.

A pair is two 8-bit arrays of shape [W, H, 3]. With columns first, a strip is one contiguous read from a mapped file.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np

from sr360.images import Picture


def pair_paths(folder: Path, name: str) -> tuple[Path, Path]:
    """The input and its reference."""
    return folder / f"{name}-input.npy", folder / f"{name}-reference.npy"


def write_columns(path: Path, picture: Picture) -> None:
    np.save(path, np.ascontiguousarray(picture.transpose(1, 0, 2)))


def read_pair(folder: Path, name: str) -> tuple[Picture, Picture]:
    small, reference = (np.load(path, mmap_mode="r") for path in pair_paths(folder, name))
    return small, reference


class Strips:
    """Batch number n follows from the seed and n alone: every method sees the same data, also after a resume."""

    def __init__(self, folder: Path, names: list[str], batch: int, width: int, seed: int) -> None:
        self.folder, self.names, self.batch, self.width, self.seed = folder, names, batch, width, seed
        self.sizes = [read_pair(folder, name)[0].shape[:2] for name in names]
        self.by_size: dict[tuple[int, ...], list[str]] = defaultdict(list)
        for name, size in zip(names, self.sizes, strict=True):
            self.by_size[size].append(name)

    def __getitem__(self, number: int) -> tuple[Picture, Picture]:
        """Inputs and references as NHWC. Strips may cross the ±180° seam, and half of them are mirrored."""
        random = np.random.default_rng([self.seed, number])
        alike = self.by_size[self.sizes[random.integers(len(self.names))]]
        inputs: list[Picture] = []
        references: list[Picture] = []
        for index in random.integers(len(alike), size=self.batch):
            small, reference = read_pair(self.folder, alike[index])
            start, direction = random.integers(len(small)), random.choice([1, -1])
            for strips, columns in ((inputs, small), (references, reference)):
                factor = len(columns) // len(small)
                chosen = np.arange(start * factor, (start + (self.width or len(small))) * factor) % len(columns)
                strips.append(columns[chosen[::direction]])
        return np.stack(inputs).swapaxes(1, 2), np.stack(references).swapaxes(1, 2)
