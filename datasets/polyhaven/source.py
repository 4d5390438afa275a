"""Lists Poly Haven's tone-mapped panoramas through its public API."""

from urllib.parse import quote

from sr360.console import progress_bar
from sr360.data.download import RemoteFile, get_json
from sr360.files import digest

API = "https://api.polyhaven.com"


def remote_files(count: int) -> list[RemoteFile]:
    """The first `count` in the order of their names' hashes, which a growing catalogue changes least."""
    files: list[RemoteFile] = []
    with progress_bar("Listing Poly Haven", count) as advance:
        for asset in sorted(get_json(f"{API}/assets?type=hdris"), key=digest):
            if jpeg := get_json(f"{API}/files/{quote(asset)}").get("tonemapped"):
                files.append(RemoteFile(f"{asset}.jpg", jpeg["url"], jpeg["size"], f"md5:{jpeg['md5']}"))
                advance(len(files))
            if len(files) == count:
                break
    return files
