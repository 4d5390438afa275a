"""Brings a source's files onto this machine: downloaded, generated, or from a copy that the user names."""

import runpy
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock

from sr360.console import say
from sr360.data import archive
from sr360.data.download import RemoteFile, download, list_address, require_space, verify_file
from sr360.errors import FetchError, InputError
from sr360.files import digest, file_sha256, read_json, write_json
from sr360.plugins.code import files_digest, plugin_files
from sr360.plugins.dataset import Source
from sr360.store import Store


class LocalSource:
    def __init__(self, name: str, source: Source, plugin_folder: Path, store: Store, flag: str = "--source") -> None:
        """`flag` is the one by which a user names a copy."""
        self.name, self.source, self.plugin_folder, self.flag = name, source, plugin_folder, flag
        code = files_digest(plugin_files(plugin_folder), plugin_folder) if source.script == "generates" else None
        self.key = f"{name}-{digest(source.address, source.files, source.checksum, source.settings, code)[:8]}"
        self.unpacked = store.path("sources", self.key)
        self.downloads = store.path("downloads", self.key)
        # What was seen at the first download, and is held to after.
        self.pin = store.path("pins", f"{self.key}.json")
        self.listing = store.path("pins", f"{self.key}-listing.json")
        self.supplied = store.path("pins", f"{self.key}-supplied.json")

    @property
    def copy(self) -> Path | None:
        """The file or folder that `--source` last named, if it is still there."""
        path = Path(read_json(self.supplied)) if self.supplied.exists() else None
        return path if path and path.exists() else None

    @property
    def root(self) -> Path:
        return copy if (copy := self.copy) and copy.is_dir() else self.unpacked

    @property
    def must_download(self) -> bool:
        return not (self.root.exists() or self.copy) and bool(self.source.address or self.source.script == "lists")

    def checksums(self) -> list[str]:
        return list(read_json(self.pin)) if self.pin.exists() and self.root == self.unpacked else []

    def supply(self, path: Path) -> None:
        if not path.exists():
            raise InputError(f"--source names {path}, which does not exist.")
        if path.is_file():
            verify_file(path, self.source.checksum)
            self._hold_to_pin([path])
        write_json(self.supplied, str(path.resolve()))

    def _script(self, function: str, *arguments: object) -> Any:
        return runpy.run_path(str(self.plugin_folder / "source.py"))[function](*arguments, **self.source.settings)

    def _remote_files(self) -> list[RemoteFile]:
        if self.source.address:
            return list_address(self.source.address, self.source.files, self.source.checksum)
        if not self.listing.exists():
            write_json(self.listing, [asdict(remote) for remote in self._script("remote_files")])
        return [RemoteFile(**fields) for fields in read_json(self.listing)]

    def download_bytes(self) -> float:
        """What is still to fetch."""
        whole = self.source.megabytes * 1e6 if self.source.address else sum(file.size for file in self._remote_files())
        return max(whole - sum(path.stat().st_size for path in self.downloads.glob("*")), 0)

    def _hold_to_pin(self, files: list[Path]) -> list[str]:
        hashes = sorted(map(file_sha256, files))
        if self.pin.exists() and read_json(self.pin) != hashes:
            raise FetchError(
                f"{', '.join(path.name for path in files[:3])} is not what was first downloaded as '{self.name}'. "
                f"Scores would no longer compare. To accept it all the same, delete {self.pin}."
            )
        return hashes

    def _assemble(self, files: list[Path], folder: Path) -> None:
        hashes = self._hold_to_pin(files)
        for path in files:
            if path.suffix.lower() in archive.SUFFIXES or not path.suffix:
                archive.unpack(path, folder)
            else:
                shutil.copyfile(path, folder / path.name)
        write_json(self.pin, hashes)

    def _make(self, folder: Path) -> None:
        if copy := self.copy:
            self._assemble([copy], folder)
        elif self.source.script == "generates":
            self._script("generate", folder)
        elif self.must_download:
            files = [download(remote, self.downloads) for remote in self._remote_files()]
            try:
                self._assemble(files, folder)
            except FetchError as error:
                raise FetchError(f"{error} To download it afresh, delete {self.downloads}.") from error
        else:
            raise InputError(f"'{self.name}' cannot be downloaded. Name your copy with --source {self.name}=PATH.")

    def obtain(self) -> None:
        self.unpacked.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{self.unpacked}.lock"):
            if self.root.exists():
                return
            partial = Path(f"{self.unpacked}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                self._make(partial)
            except FetchError as error:
                raise FetchError(
                    f"{error}\nRepeat the command later: it resumes. Or fetch {self.source.address or 'the files'} by "
                    f"hand, and name your copy with {self.flag} {self.name}=PATH."
                ) from error
            partial.rename(self.unpacked)

    def discard_unpacked(self) -> None:
        """Only if it can be made again without the network."""
        if self.copy or self.source.script == "generates" or any(self.downloads.glob("*")):
            shutil.rmtree(self.unpacked, ignore_errors=True)


def obtain_all(sources: list[LocalSource], store: Store) -> None:
    """Says what it will fetch, and checks the space for that and its unpacked form, before it starts."""
    sizes = {source: source.download_bytes() for source in sources if source.must_download}
    for source, size in sizes.items():
        amount = f"about {size / 1e9:.2f} GB" if size else "the files"
        say(f"Will fetch {amount} of {source.name}. Licence: {source.source.licence}")
    require_space(store.root, 2 * sum(sizes.values()))
    for source in sources:
        source.obtain()
