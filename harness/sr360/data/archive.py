"""Unpacks RAR, zip and tar through libarchive. Only plain files are written, and only inside the folder."""

from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

from sr360.console import progress_bar
from sr360.data.download import require_space
from sr360.errors import FetchError

SUFFIXES = {".rar", ".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z"}
MOST_MEMBERS = 200_000
MOST_BYTES = 500 * 10**9
# Beyond the first gigabyte. Pictures hardly downscale, and merely skipping a bomb's members would take minutes.
MOST_GROWTH = 20


def _plain_files(archive: Path) -> Iterator[tuple[tuple[str, ...], Any]]:
    try:
        import libarchive
    except (OSError, AttributeError, TypeError) as error:  # how ctypes reports a missing library
        raise FetchError(f"Unpacking {archive.name} needs the system library libarchive.") from error
    try:
        with libarchive.file_reader(str(archive)) as members:
            for number, member in enumerate(members, start=1):
                if number > MOST_MEMBERS:
                    raise FetchError(f"{archive.name} has more than {MOST_MEMBERS:,} members, the limit.")
                # Read as a Windows path, both kinds of separator and drive letters show.
                path = PureWindowsPath(str(member.pathname))
                if path.anchor or ".." in path.parts or member.issym or member.islnk:
                    raise FetchError(f"{archive.name} holds a link or a path that leaves its folder: {member.pathname}")
                if member.isreg and path.parts:
                    yield path.parts, member
    except libarchive.ArchiveError as error:
        raise FetchError(f"{archive.name} cannot be unpacked: {error.msg}.") from error


def unpack(archive: Path, folder: Path) -> None:
    # The headers are read first, so that a bad archive is refused before anything is written.
    total, limit = 0, min(10**9 + MOST_GROWTH * archive.stat().st_size, MOST_BYTES)
    for _, member in _plain_files(archive):
        if (total := total + (member.size or 0)) > limit:
            raise FetchError(f"{archive.name} unpacks to more than {limit / 1e9:.3g} GB, the limit for its size.")
    require_space(folder, total)
    written = 0
    with progress_bar(f"Unpacking {archive.name}", total / 1e6) as advance:
        for parts, member in _plain_files(archive):
            path = folder.joinpath(*parts)
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                for block in member.get_blocks(2**18):
                    if (written := written + file.write(block)) > total:
                        raise FetchError(f"{archive.name} holds more than its headers say.")
            advance(written / 1e6, note="MB")
