"""What a job loaded, in a form that the harness can check again without starting a worker. Imports no torch."""

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from sr360.files import digest, file_state, remembered_sha256

Dependencies = dict[str, dict[str, str | None]]  # by kind, then by name: its state

PACKAGE = Path(__file__).parents[1]
# Hashing a larger file at every lookup would slow a repeated run. Any write moves its change time.
LARGEST_HASHED = 2**28
# The state of a file that was written to while the job ran. It equals none that a lookup finds.
CHANGED = "changed during the job"


def file_content(name: str | Path) -> str | None:
    path = Path(name)
    try:
        if not path.is_file():
            return None
        return remembered_sha256(path) if path.stat().st_size <= LARGEST_HASHED else digest(file_state(path))
    except OSError:
        return None


def _listing(name: str) -> str | None:
    try:
        return digest(sorted({path.name for path in Path(name).iterdir()} - {"__pycache__"}))
    except OSError:
        return None


def _installation(name: str) -> str | None:
    """`name` is a .dist-info folder, which bears the version. A cluster's nodes may keep it elsewhere than we do."""
    for folder in (Path(name), *(Path(site, Path(name).name) for site in sys.path)):
        if folder.is_dir():
            # What is installed from a folder or a repository keeps its version through many edits.
            return file_content(folder / "RECORD") if (folder / "direct_url.json").exists() else "installed"
    return None


def variable_state(value: str | None) -> str | None:
    return value and digest(value)  # it may be a secret


STATES: dict[str, Callable[[str], str | None]] = {
    "files": file_content,
    "sr360": lambda name: file_content(PACKAGE / name),
    "packages": _installation,
    "folders": _listing,
    "paths": lambda name: "there" if os.path.exists(name) else None,  # noqa: PTH110 - it never raises
    "programs": lambda name: shutil.which(name) and "there",
    "variables": lambda name: variable_state(os.environ.get(name)),
}


def still_hold(dependencies: Dependencies) -> bool:
    return all(STATES[kind](name) == state for kind, states in dependencies.items() for name, state in states.items())
