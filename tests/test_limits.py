"""The largest image is scored, and anything larger is refused at once."""

import struct
import subprocess
import sys
import tarfile
import zlib
from pathlib import Path

import pytest
from PIL import Image

from support import ALBUM, COMMAND, scores

MEASURED = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:]).returncode

print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6)
"""
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory in Linux's unit")


def measured(command):
    """Its exit status, its peak in GB, and its errors."""
    ended = subprocess.run(
        [sys.executable, "-c", MEASURED, *COMMAND, *command.split()], capture_output=True, text=True, timeout=300
    )
    status, peak = ended.stdout.split()[-2:]
    return int(status), float(peak), ended.stderr


def test_the_largest_panorama_is_scored():
    for folder, level in (("sr", 110), ("hr", 100)):
        Path(folder).mkdir()
        Image.new("L", (16384, 8192), level).save(f"{folder}/a.png", compress_level=1)
    status, peak, errors = measured("score sr hr --out out")
    assert status == 0, errors
    assert scores()[["ws_psnr", "vp_psnr"]].iloc[0].tolist() == pytest.approx([28.1308] * 2, abs=1e-4)
    assert peak < 4


@pytest.mark.parametrize("width", [16386, 200_000])
@pytest.mark.parametrize(
    "command", ["score big big", "run --runtime local --dataset big", "upscale --runtime local big/a.png"]
)
def test_a_larger_one_is_refused_by_its_header(command, width):
    Path("big").mkdir()
    Image.new("RGB", (8, 4)).save("big/a.png")
    content = bytearray(Path("big/a.png").read_bytes())
    content[16:24] = struct.pack(">II", width, width // 2)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    Path("big/a.png").write_bytes(content)
    status, peak, errors = measured(command)
    assert (status, peak < 1) == (2, True)
    assert "more pixels than the limit, 16384×8192" in errors


@pytest.mark.parametrize(("count", "size", "message"), [(1, 10**11, "GB, the limit"), (200_001, 0, "200,000 members")])
def test_an_archive_bomb_is_refused_unopened(store, count, size, message):
    Path("datasets/album").mkdir(parents=True)
    Path("datasets/album/dataset.toml").write_text(ALBUM)
    member = tarfile.TarInfo("a.png")
    member.size = size
    Path("bomb.tgz").write_bytes(zlib.compress(member.tobuf(tarfile.GNU_FORMAT) * count + bytes(10**6), 1, wbits=31))
    status, peak, errors = measured("data prepare album --source album=bomb.tgz")
    assert (status, peak < 1) == (1, True)
    assert message in errors
    assert not any(store.root.rglob("*.png"))
