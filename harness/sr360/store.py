"""The folder that keeps each step's result under a hash of all that shaped it."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from sr360.files import replacing


@dataclass(frozen=True)
class Store:
    root: Path

    @classmethod
    def default(cls) -> "Store":
        return cls(Path(os.environ.get("SR360_HOME") or platformdirs.user_data_path("sr360")).expanduser().resolve())

    def path(self, kind: str, name: str) -> Path:
        return self.root / kind / name

    def file(self, kind: str, name: str, make: Callable[[Path], object]) -> Path:
        """The stored file. If it is missing, `make` first writes it to the path it is given."""
        path = self.path(kind, name)
        if not path.exists():
            with replacing(path) as draft:
                make(draft)
        return path

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary folder from which files can be renamed into the store."""
        (self.root / "scratch").mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.root / "scratch") as folder:
            yield Path(folder)
