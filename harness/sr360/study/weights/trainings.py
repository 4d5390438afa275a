"""The trainings in the store. Each has a folder, with a name such as oda_srn/lite-x4/1a2b3c."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sr360.files import read_json
from sr360.store import Store, is_whole
from sr360.study.candidate import Candidate
from sr360.study.weights.file import Record, Weights
from sr360.tasks import BEST_WEIGHTS, CHECKPOINT, FINAL_WEIGHTS
from sr360.worker.weights import read_record

DESCRIPTION = "training.json"


@dataclass(frozen=True)
class StoredTraining:
    folder: Path

    @property
    def name(self) -> str:
        return "/".join(self.folder.parts[-3:])

    @property
    def finished(self) -> bool:
        return (self.folder / FINAL_WEIGHTS).exists()

    @property
    def begun(self) -> bool:
        return self.finished or (self.folder / CHECKPOINT).exists()

    @property
    def time(self) -> float:
        """When it ended, or last made progress."""
        paths = (self.folder / name for name in (FINAL_WEIGHTS, CHECKPOINT, ""))
        return next(path for path in paths if path.exists()).stat().st_mtime

    @cached_property
    def record(self) -> Record:
        """Empty for a training of sr360 0.1.0 that never got to its first validation."""
        if self.finished:
            return read_record(self.folder / FINAL_WEIGHTS)
        best = read_record(self.folder / BEST_WEIGHTS) if (self.folder / BEST_WEIGHTS).exists() else {}
        return best | (read_json(self.folder / DESCRIPTION) if is_whole(self.folder / DESCRIPTION) else {})

    def weights(self) -> Weights:
        """The best so far, if it is not finished."""
        origin = "trained here" if self.finished else "trained here, unfinished"
        return Weights.read(self.folder / (FINAL_WEIGHTS if self.finished else BEST_WEIGHTS), origin, self.name)


def trainings_folder(store: Store, candidate: Candidate) -> Path:
    return store.path("trained", candidate.method.name) / f"{candidate.preset}-x{candidate.scale}"


def stored_trainings(store: Store, candidate: Candidate | None = None) -> dict[str, StoredTraining]:
    """By name: all, or those of one method, preset and scale."""
    folders = trainings_folder(store, candidate).glob("*") if candidate else store.root.glob("trained/*/*/*")
    return {each.name: each for each in map(StoredTraining, sorted(filter(Path.is_dir, folders)))}


def latest_first(store: Store, candidate: Candidate) -> list[StoredTraining]:
    return sorted(stored_trainings(store, candidate).values(), key=lambda each: -each.time)


def has_settings(record: Record, candidate: Candidate) -> bool:
    """A setting that was added or removed since is left for the evidence to judge, unless --set changes it."""
    if "settings" not in record:  # weights that were made elsewhere are taken to have the preset's own
        return not candidate.changed
    shared = record["settings"].keys() & candidate.settings.keys()
    return candidate.changed.keys() <= shared and all(
        record["settings"][key] == candidate.settings[key] for key in shared
    )
