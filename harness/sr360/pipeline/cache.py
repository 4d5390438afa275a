"""`harness cache`: what the store holds, and the removal of what can be made again."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from sr360.errors import InputError, unknown_name
from sr360.store import Store, is_in_use

# Pruned by default. Images, code and weights make all of these again.
REMADE = {
    "inputs": "low-resolution inputs",
    "outputs": "what the methods made of them",
    "references": "references as they were scored",
    "scores": "scores of each output",
    "costs": "timings and counts",
    "features": "feature maps",
    "arrays": "unpacked training images",
    "surveys": "sizes and fingerprints of images",
    "logs": "logs of failed jobs",
}
OUR_NAMES = re.compile(r"(\.draft-)?[0-9a-f]{32}([-.].+)?|noise-\d+x\d+\.png|.+-[0-9a-f]{8}\.log")
# A download may be gone from its host, and a training may have taken days.
KEPT = {
    "trained": "your weights, checkpoints and curves",
    "replaced": "weights that `train --out` replaced",
    "downloads": "archives as they were fetched",
    "sources": "their unpacked files",
    "shrunk": "shrunk copies of a dataset's large images",
    "manifests": "each dataset's list of images",
    "pins": "what each first download saw",
}


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in path.rglob("*") if file.is_file())


def trainings(store: Store) -> dict[str, Path]:
    """By a name such as oda_srn/lite-x4/1a2b3c."""
    folders = sorted(filter(Path.is_dir, store.root.glob("trained/*/*/*")))
    return {folder.relative_to(store.root / "trained").as_posix(): folder for folder in folders}


def _named_trainings(store: Store, names: list[str]) -> Iterator[Path]:
    known = trainings(store)
    for name in names:
        if not (matching := [key for key in known if f"{key}/".startswith(f"{name.rstrip('/')}/")]):
            raise unknown_name("training", name, known)
        yield from (known[key] for key in matching)


def _remade_files(store: Store) -> Iterator[Path]:
    """Only files with the store's own kind of name, in case SR360_HOME is a folder that has other uses."""
    for kind in REMADE:
        for path in store.root.glob(f"{kind}/*"):
            if OUR_NAMES.fullmatch(path.name):
                yield path


def prune(store: Store, trained: list[str]) -> int:
    """Removes the named trainings or, without any, all that can be made again. Returns the bytes freed."""
    doomed = list(dict.fromkeys(_named_trainings(store, trained) if trained else _remade_files(store)))
    if store.sweep() or any(map(is_in_use, trainings(store).values())):
        raise InputError("Another command is using the store. Prune it once that has ended.")
    freed = 0
    for path in doomed:
        if path.is_dir():
            freed += size_of(path)
            shutil.rmtree(path)
        else:
            freed += path.stat().st_size
            path.unlink()
    return freed
