import hashlib
import io
import shutil
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from hosts import rar, zipped
from sr360.data import archive, download
from sr360.data.download import RemoteFile, list_address
from sr360.errors import FetchError

URL = "https://files.example/data.zip"
DATA = bytes(range(256)) * 2**14


def tarred(files, **fields):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as file:
        for name, data in files.items():
            member = tarfile.TarInfo(name).replace(**{key: value for key, value in fields.items() if key == "linkname"})
            member.size, member.type = len(data), fields.get("type", tarfile.REGTYPE)
            file.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def unpacked(data):
    Path("archive").write_bytes(data)
    archive.unpack(Path("archive"), Path("deep/folder"))
    return {path.relative_to("deep/folder").as_posix(): path.read_bytes() for path in Path("deep").rglob("*.*")}


@pytest.mark.parametrize("pack", [rar, zipped, tarred])
def test_rar_zip_and_tar_open(pack):
    files = {"a/b/c.jpg": DATA, "d e.txt": b""}
    assert unpacked(pack(files)) == files


@pytest.mark.parametrize("pack", [rar, zipped, tarred])
@pytest.mark.parametrize("name", ["../out.txt", "a/../../out.txt", "..\\out.txt", "{here}/out.txt", "C:/out.txt"])
def test_no_member_lands_outside_its_folder(pack, name, tmp_path):
    with pytest.raises(FetchError, match="leaves its folder"):
        unpacked(pack({"fine.txt": b"", name.format(here=tmp_path): b"x"}))
    assert not list(tmp_path.rglob("*.txt"))


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE])
def test_links_are_refused(kind):
    with pytest.raises(FetchError, match="holds a link"):
        unpacked(tarred({"link": b""}, type=kind, linkname="../.."))


@pytest.mark.parametrize("pack", [rar, zipped, tarred])
def test_a_damaged_archive_is_named(pack):
    data = pack({"a.bin": DATA})
    with pytest.raises(FetchError, match="archive cannot be unpacked"):
        unpacked(data[: len(data) // 2])


@pytest.mark.parametrize("limit", ["MOST_MEMBERS", "MOST_BYTES"])
def test_an_archive_past_a_limit_is_refused_before_anything_is_written(limit, monkeypatch):
    monkeypatch.setattr(archive, limit, 2)
    with pytest.raises(FetchError, match="the limit"):
        unpacked(zipped({"a.txt": b"a", "b.txt": b"b", "c.txt": b"c"}))
    assert not Path("deep").exists()


def test_a_page_is_not_kept_as_the_file_and_a_retry_succeeds(hosts):
    hosts.files["/data.zip"], hosts.over_quota = DATA, True
    with pytest.raises(FetchError, match="is a web page"):
        download.download(RemoteFile("data.zip", URL), Path("downloads"))
    assert not any(Path("downloads").iterdir())
    hosts.over_quota = False
    assert download.download(RemoteFile("data.zip", URL), Path("downloads")).read_bytes() == DATA


def test_a_silent_server_times_out_and_the_download_resumes(hosts, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 1)
    hosts.files["/data.zip"], hosts.faults = DATA, ["stall"]
    remote = RemoteFile("data.zip", URL, checksum=f"sha256:{hashlib.sha256(DATA).hexdigest()}")
    assert download.download(remote, Path("downloads")).read_bytes() == DATA
    assert [start for _, start in hosts.transfers] == [0, len(DATA) // 2]


def test_a_wrong_checksum_and_a_missing_file_are_errors(hosts):
    hosts.files["/data.zip"] = DATA
    with pytest.raises(FetchError, match="not the published 00"):
        download.download(RemoteFile("data.zip", URL, checksum="md5:00"), Path("downloads"))
    with pytest.raises(FetchError, match="404"):
        download.download(RemoteFile("gone.zip", f"{URL}.gone"), Path("downloads"))
    assert not any(Path("downloads").iterdir())


def test_files_missing_from_a_folder_are_named(hosts):
    names = [f"{number:02}.jpg" for number in range(60)]
    for name in names[:50]:
        hosts.put_on_drive("f" * 30, name, b"")
    with pytest.raises(FetchError, match=f"none for: {', '.join(names[50:])}"):
        list_address(f"https://drive.google.com/drive/folders/{'f' * 30}", names, None)


def test_too_little_space_stops_before_the_download(hosts, harness, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**9))
    assert "needs 3.4 GB, but 1.0 GB are free" in harness("data prepare odisr", status=1)
    assert not hosts.transfers
