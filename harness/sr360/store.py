"""The folder that keeps each step's result under a hash of all that shaped it."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import platformdirs
from filelock import FileLock, Timeout

from sr360.files import RANDOM_NAME, read_json, replacing
from sr360.png import ENDING


def is_whole(path: Path) -> bool:
    """False if a stored file is missing or cut short, as after a power cut or a copy that was broken off."""
    try:
        if path.suffix == ".json":
            read_json(path)
        elif path.suffix == ".npy":
            np.load(path, mmap_mode="r")
        elif path.suffix == ".png":
            with path.open("rb") as file:
                file.seek(-len(ENDING), os.SEEK_END)
                return file.read() == ENDING
    except (OSError, ValueError, EOFError):
        return False
    return path.exists()


def is_in_use(folder: Path) -> bool:
    """Whether a command holds the lock of this scratch folder or training."""
    try:
        with FileLock(f"{folder}.lock", blocking=False):
            return False
    except Timeout:
        return True


@dataclass(frozen=True)
class Store:
    root: Path

    @classmethod
    def default(cls) -> "Store":
        return cls(Path(os.environ.get("SR360_HOME") or platformdirs.user_data_path("sr360")).expanduser().resolve())

    def path(self, kind: str, name: str) -> Path:
        return self.root / kind / name

    def file(self, kind: str, name: str, make: Callable[[Path], object]) -> Path:
        """The stored file. If it is not whole, `make` first writes it to the path it is given."""
        path = self.path(kind, name)
        if not is_whole(path):
            with replacing(path) as draft:
                make(draft)
        return path

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary folder from which files can be renamed into the store. A lock shows that it is in use."""
        self.sweep()
        folder = self.path("scratch", uuid.uuid4().hex)
        folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(f"{folder}.lock", thread_local=False):
                folder.mkdir()
                yield folder
        finally:
            _remove_scratch(folder)

    def sweep(self) -> bool:
        """Removes the scratch folders of commands that were killed. Says whether any is still in use."""
        in_use = False
        for folder in filter(Path.is_dir, self.root.glob(f"scratch/{RANDOM_NAME}")):
            if is_in_use(folder):
                in_use = True
            else:
                _remove_scratch(folder)
        return in_use


def _remove_scratch(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        Path(f"{folder}.lock").unlink()
