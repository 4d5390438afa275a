"""Downloads with progress, time-outs, retries and resume, from Google Drive or any web server."""

import hashlib
import shutil
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlparse

import gdown
import requests
from gdown.exceptions import DownloadError
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from sr360 import __version__
from sr360.console import progress_bar
from sr360.errors import FetchError

TIMEOUT_SECONDS = 60
RETRIES = 5
USER_AGENT = f"sr360/{__version__}"
NETWORK_ERRORS = (DownloadError, requests.RequestException)


@dataclass(frozen=True)
class RemoteFile:
    name: str
    url: str
    size: int = 0
    checksum: str | None = None  # as published: "md5:…" or "sha256:…"


def matches(path: str, pattern: str) -> bool:
    return fnmatchcase(path.replace("\\", "/").lower(), pattern.lower())


def get_json(url: str) -> Any:
    with requests.Session() as session:
        retry = Retry(RETRIES, backoff_factor=0.5, status_forcelist=(429, 500, 502, 503, 504))
        session.mount(url, HTTPAdapter(max_retries=retry))
        try:
            response = session.get(url, headers={"User-Agent": USER_AGENT}, timeout=TIMEOUT_SECONDS)
            response.raise_for_status()
            return response.json()
        except requests.RequestException as error:
            raise FetchError(f"{url} gave no usable answer: {error}") from error


def list_address(address: str, patterns: list[str], checksum: str | None) -> list[RemoteFile]:
    """The file at an address or, given patterns, the matching files of a Drive folder, which may hold far more."""
    if not patterns:
        return [RemoteFile(PurePosixPath(urlparse(address).path).name or "download", address, checksum=checksum)]
    try:
        listed: Any = gdown.download_folder(
            address, skip_download=True, quiet=True, use_cookies=False, timeout=TIMEOUT_SECONDS
        )
    except NETWORK_ERRORS as error:
        raise FetchError(f"{address} could not be listed: {error}") from error
    if missing := [pattern for pattern in patterns if not any(matches(file.path, pattern) for file in listed)]:
        raise FetchError(f"{address} lists {len(listed)} files, but none for: {', '.join(missing)}.")
    return [
        RemoteFile("-".join(Path(file.path).parts), f"https://drive.google.com/uc?id={file.id}", checksum=checksum)
        for file in listed
        if any(matches(file.path, pattern) for pattern in patterns)
    ]


def require_space(folder: Path, size: float) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if size > (free := shutil.disk_usage(folder).free):
        raise OSError(
            f"{folder} needs {size / 1e9:.1f} GB, but {free / 1e9:.1f} GB are free. Free some, or move SR360_HOME."
        )


def verify_file(path: Path, checksum: str | None) -> None:
    with path.open("rb") as file:
        # Hosts answer with a page, and status 200, when a quota is used up.
        if file.read(256).lstrip(b"\xef\xbb\xbf \t\r\n").lower().startswith((b"<!doctype", b"<html", b"<head")):
            raise FetchError(f"{path.name} is a web page, not the file. The host's download quota may be used up.")
        if checksum:
            algorithm, expected = checksum.split(":")
            file.seek(0)
            if (actual := hashlib.file_digest(file, algorithm).hexdigest()) != expected:
                raise FetchError(f"{path.name} has {algorithm} {actual}, not the published {expected}.")


def download(remote: RemoteFile, folder: Path) -> Path:
    """A partial file is kept for the next attempt. A whole one that is wrong is not."""
    path = folder / Path(remote.name).name
    folder.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        is_drive = urlparse(remote.url).hostname == "drive.google.com"
        with progress_bar(f"Downloading {path.name}") as advance:
            try:
                gdown.download(
                    remote.url,
                    str(path),
                    quiet=True,
                    resume=True,
                    use_cookies=False,
                    user_agent=None if is_drive else USER_AGENT,
                    timeout=TIMEOUT_SECONDS,
                    retries=RETRIES,
                    progress=lambda done, total: advance(done / 1e6, total and total / 1e6, "MB"),
                )
            except NETWORK_ERRORS as error:
                raise FetchError(f"{path.name} could not be downloaded: {' '.join(str(error).split())}") from error
    try:
        verify_file(path, remote.checksum)
    except FetchError:
        path.unlink()
        raise
    return path
