"""A results folder. It replaces the files of an earlier run there, and never touches any other."""

import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import chain, count
from pathlib import Path

from filelock import FileLock

from sr360.errors import InputError, refuse_all
from sr360.files import DRAFT_PREFIX, RANDOM_NAME, read_json, replacing, write_json
from sr360.report.draw import draw_report
from sr360.report.figures.spots import Framing
from sr360.report.results import Results

OWNED = ".sr360-files.json"
# The places to which a run writes. A list of owned files from someone else can name nothing beyond them.
FIXED_NAMES = ("run.json", "scores.csv", "summary.csv", "errors.csv", "report.html", "published.html")
FOLDERS = ("images/", "tables/", "figures/", "logs/", "studies/")


def new_folder(kind: str) -> Path:
    stem = Path("results", f"{datetime.now():%Y-%m-%d-%H%M%S}-{kind}")
    stem.parent.mkdir(exist_ok=True)
    # Making it claims it, should two runs end within a second.
    for path in chain([stem], (Path(f"{stem}-{number}") for number in count(2))):
        with suppress(FileExistsError):
            path.mkdir()
            break
    return path


def _inside(folder: Path, name: str) -> bool:
    """False if `..` or a linked folder would lead elsewhere."""
    return (folder / name).parent.resolve() == (folder.resolve() / name).parent


def _owned(folder: Path) -> set[str]:
    try:
        names = read_json(folder / OWNED) if (folder / OWNED).exists() else []
        return {name for name in names if (name in FIXED_NAMES or name.startswith(FOLDERS)) and _inside(folder, name)}
    except (TypeError, AttributeError) as error:
        raise InputError(f"{folder / OWNED} is damaged: {error}. Choose another --out.") from error


def check_folder(folder: Path, names: tuple[str, ...] = FIXED_NAMES) -> None:
    """Refuses a folder in which `names` would replace someone's files."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--out {folder} is a file, not a folder.")
    owned = _owned(folder)
    foreign = (name for name in names if name not in owned and ((folder / name).exists() or not _inside(folder, name)))
    refuse_all(
        "These would be overwritten, and sr360 did not write them. Choose another --out:",
        (str(folder / name) for name in foreign),
    )


def _is_copy(target: Path, source: Path) -> bool:
    """Copies keep their source's time, so a repeated run need not write gigabytes of pictures again."""
    if target.is_symlink() or not target.exists():
        return False
    ours, theirs = target.stat(), source.stat()
    return (ours.st_size, ours.st_mtime_ns) == (theirs.st_size, theirs.st_mtime_ns)


def install(folder: Path, files: Mapping[str, Path]) -> None:
    """Makes `files`, by their place in the folder, all that sr360 has there."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".sr360.lock"):
        check_folder(folder, tuple(files))
        earlier = _owned(folder)
        # Claimed first, so that an interrupted run can be repeated; run.json comes last and marks a whole one.
        write_json(folder / OWNED, sorted({*earlier, *files}))
        for name in earlier - files.keys() | earlier & {"run.json"}:
            (folder / name).unlink(missing_ok=True)
        for parent in {(folder / name).parent for name in files}:
            for draft in parent.glob(f"{DRAFT_PREFIX}{RANDOM_NAME}.*"):  # left by a run that was killed
                draft.unlink()
        for name in sorted(files, key=lambda name: name == "run.json"):
            if not _is_copy(folder / name, files[name]):
                with replacing(folder / name) as draft:
                    shutil.copy2(files[name], draft)
        write_json(folder / OWNED, sorted(files))


def publish(results: Results, attachments: Mapping[str, Path], framing: Framing, folder: Path) -> None:
    if framing != Framing():
        results = replace(results, record=results.record | {"framing": framing.record()})
    with tempfile.TemporaryDirectory() as name:
        staging = Path(name)
        results.save(staging)
        draw_report(Results.load(staging), attachments, staging)
        made = {path.relative_to(staging).as_posix(): path for path in staging.rglob("*") if path.is_file()}
        install(folder, {**attachments, **made})
