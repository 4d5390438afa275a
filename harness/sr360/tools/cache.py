"""`harness cache`: what the store holds, and the removal of what can be made again."""

import json
import re
import shutil
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path

from sr360.errors import InputError, unknown_name
from sr360.plugins.method import Method
from sr360.recipe import Recipe
from sr360.results.budget import Budget
from sr360.store import Store, is_in_use
from sr360.study.candidate import Candidate
from sr360.study.weights.file import earlier_stages, recipe_changes
from sr360.study.weights.trainings import StoredTraining, stored_trainings

# Pruned by default. Images, code and weights make all of these again.
REMADE = {
    "inputs": "low-resolution inputs",
    "outputs": "what the methods made of them",
    "references": "references as they were scored",
    "scores": "scores of each output",
    "costs": "timings and counts",
    "dependencies": "the lists of what each job loaded",
    "answers": "checks of weights, and trials of trainings",
    "features": "feature maps",
    "arrays": "unpacked training images",
    "surveys": "sizes and fingerprints of images",
    "logs": "logs of failed jobs",
}
OUR_NAMES = re.compile(r"(\.draft-)?[0-9a-f]{32}([-.].+)?|noise-\d+x\d+\.png|.+-[0-9a-f]{8}\.log")
# A download may be gone from its host, and a training may have taken days.
KEPT = {
    "trained": "your weights, checkpoints and curves",
    "evidence": "how the networks of older weights behave",
    "replaced": "weights that `train --out` replaced",
    "downloads": "archives as they were fetched",
    "sources": "their unpacked files",
    "shrunk": "shrunk copies of a dataset's large images",
    "images": "Apptainer's image files",
    "manifests": "each dataset's list of images",
    "pins": "what each first download saw",
}


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in path.rglob("*") if file.is_file())


def describe_training(training: StoredTraining, methods: Mapping[str, Method]) -> str:
    """Its date, data, steps, seed, departures from its preset, and score."""
    parts = [f"{datetime.fromtimestamp(training.time):%Y-%m-%d %H:%M}"]
    try:
        record = training.record
    except InputError:
        return f"{parts[0]}, damaged"
    if "recipe" in record:
        method, score = methods.get(record["method"]), record.get("val_ws_psnr")
        usual = Candidate.of(method, record["preset"], record["scale"], {}) if method else None
        changes = {
            key: value for key, value in record["settings"].items() if not usual or usual.settings.get(key) != value
        }
        changes |= recipe_changes(record, usual.recipe if usual else Recipe())
        parts += [str(Budget(**record)), *earlier_stages(record), f"{record['degradation']} inputs"]
        parts += [f"seed {record['seed']}", *(f"{key}={json.dumps(value)}" for key, value in changes.items())]
        parts += ["no score" if score is None else f"{score:.2f} dB on val"]
    return ", ".join(parts if training.finished else [*parts, "unfinished"])


def _named_trainings(store: Store, names: list[str]) -> Iterator[Path]:
    known = stored_trainings(store)
    for name in names:
        if not (matching := [key for key in known if f"{key}/".startswith(f"{name.rstrip('/')}/")]):
            raise unknown_name("training", name, known)
        yield from (known[key].folder for key in matching)


def _remade_files(store: Store) -> Iterator[Path]:
    """Only files with the store's own kind of name, in case SR360_HOME is a folder that has other uses."""
    for kind in REMADE:
        for path in store.root.glob(f"{kind}/*"):
            if OUR_NAMES.fullmatch(path.name):
                yield path


def prune(store: Store, trained: list[str]) -> int:
    """Removes the named trainings or, without any, all that can be made again. Returns the bytes freed."""
    freed = 0
    with store.gate():
        doomed = list(dict.fromkeys(_named_trainings(store, trained) if trained else _remade_files(store)))
        if store.sweep() or any(is_in_use(each.folder) for each in stored_trainings(store).values()):
            raise InputError("Another command is using the store. Prune it once that has ended.")
        for path in doomed:
            if path.is_dir():
                freed += size_of(path)
                shutil.rmtree(path)
            else:
                freed += path.stat().st_size
                path.unlink()
    return freed
