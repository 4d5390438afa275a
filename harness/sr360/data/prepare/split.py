"""Gives every image a split, such that no scene is in two."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sr360.files import digest

# Where copies of a scene are in several splits, the earliest of these keeps its copy.
PRECEDENCE = ("test", "val", "train")


@dataclass(frozen=True)
class Candidate:
    sha256: str
    scene: int  # equal for near-duplicates
    split: str | None  # its official one
    train_only: bool = False


def draw(seed: int, sha256: str) -> str:
    """An image's place in the queue follows from the seed and its content, so it is the same on every machine."""
    return digest(seed, sha256)


def assign(candidates: Sequence[Candidate], sizes: Mapping[str, int], seed: int) -> list[str | None]:
    """Each candidate's split, or None if it is left out. Those without an official split fill up to `sizes`."""
    official: dict[int, str] = {}
    for split in PRECEDENCE:
        official = {image.scene: split for image in candidates if image.split == split} | official
    splits = [image.split if official.get(image.scene) == image.split else None for image in candidates]

    groups: dict[int, list[int]] = {}
    for index in sorted(range(len(candidates)), key=lambda index: draw(seed, candidates[index].sha256)):
        if candidates[index].scene not in official:
            groups.setdefault(candidates[index].scene, []).append(index)
    restricted = {image.scene for image in candidates if image.train_only}
    taken = Counter(splits)
    for scene in sorted(groups, key=lambda scene: scene not in restricted):
        allowed = ("train",) if scene in restricted else PRECEDENCE
        if split := next((name for name in allowed if taken[name] + len(groups[scene]) <= sizes.get(name, 0)), ""):
            taken[split] += len(groups[scene])
            for index in groups[scene]:
                splits[index] = split
    return splits
