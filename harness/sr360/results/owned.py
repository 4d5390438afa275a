"""The list of what sr360 wrote in a results folder, with enough of each file to tell that someone has edited it."""

from pathlib import Path

from sr360.errors import InputError
from sr360.files import OWNED, file_sha256, read_json, write_json

# The places to which a run writes. A list of owned files from someone else can name nothing beyond them.
FIXED_NAMES = ("run.json", "scores.csv", "summary.csv", "errors.csv", "report.html", "published.html")
FOLDERS = ("images/", "tables/", "figures/", "logs/", "studies/")
# By name, the stamps that a file may have as sr360 wrote it: two while one run takes the place of another.
Owned = dict[str, list[str]]


def stamp(name: str, path: Path) -> str:
    """Pictures can take too long to hash."""
    return f"{path.stat().st_size} bytes" if name.startswith("images/") else file_sha256(path)


def has_stamp(folder: Path, name: str, stamps: list[str]) -> bool:
    return not (folder / name).is_symlink() and stamp(name, folder / name) in stamps


def inside(folder: Path, name: str) -> bool:
    """False if `..` or a linked folder would lead elsewhere."""
    return (folder / name).parent.resolve() == (folder.resolve() / name).parent


def read_owned(folder: Path) -> Owned:
    """Those that are still there."""

    def is_there(name: str) -> bool:
        path = folder / name
        allowed = (name in FIXED_NAMES or name.startswith(FOLDERS)) and inside(folder, name)
        return allowed and (path.is_symlink() or path.is_file())

    def by_time(name: str) -> list[str]:
        """A plain list has no stamps, but was written after its files."""
        path = folder / name
        changed = path.is_symlink() or path.stat().st_mtime_ns > (folder / OWNED).stat().st_mtime_ns
        return [] if changed else [stamp(name, path)]

    listed = read_json(folder / OWNED) if (folder / OWNED).exists() else {}
    try:
        names = filter(is_there, listed)
        return {name: list(listed[name]) if isinstance(listed, dict) else by_time(name) for name in names}
    except (TypeError, AttributeError, ValueError) as error:
        raise InputError(f"{folder / OWNED} is damaged: {error}. Choose another --out.") from error


def write_owned(folder: Path, owned: Owned) -> None:
    write_json(folder / OWNED, dict(sorted(owned.items())))
