import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch import nn

from sr360.images import read_image
from sr360.io import gpano
from sr360.nn.pixels import to_levels
from sr360.tools import upscale
from sr360.worker.tiling import upscale_in_strips
from support import COMMAND, make_method, returning, save, scene

UPSCALE = "upscale --runtime local --method"


@given(width=st.integers(8, 300), widest=st.sampled_from([48, 64, 136, 512]), roll=st.integers(0, 50))
def test_strips_equal_one_pass_over_the_whole_cylinder(width, widest, roll):
    network = nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1), nn.Conv2d(8, 48, 3, padding=1), nn.PixelShuffle(4), nn.Sigmoid()
    )
    image = torch.rand(1, 3, 5, width)
    with torch.no_grad():
        whole = to_levels(network(image.repeat(1, 1, 1, 3))[..., 4 * width : 8 * width])
        pieced = upscale_in_strips(network, image.roll(roll, 3), 4, widest).roll(-4 * roll, 3)
    difference = (pieced.int() - whole).abs()
    assert difference.max() <= 1
    assert difference.float().mean() < 0.002


def test_a_network_that_pools_over_its_input_leaves_no_step():
    def pooling(strip):
        return strip.mean().expand(1, 3, 4, 4 * strip.shape[3])

    image = torch.sin(torch.arange(400) * 2 * torch.pi / 400).expand(1, 3, 1, 400) / 2 + 0.5
    row = upscale_in_strips(pooling, image, 4, 96)[0, 0, 0].int()
    assert row.max() - row.min() > 200
    assert (row - row.roll(1)).abs().max() <= 4


def test_every_strip_is_the_full_height(harness):
    save("a.png", scene(0, 600))
    harness(
        UPSCALE, make_method("rows", returning("0 * large + torch.linspace(0, 1, large.shape[2])[:, None]")), "a.png"
    )
    np.testing.assert_allclose(read_image(Path("a_x4.png"))[:, ::99, 0].T - np.linspace(0, 255, 2400), 0, atol=0.51)


@pytest.mark.parametrize("suffix", [".JPG", ".png"])
def test_sphere_tags_are_kept_with_the_new_sizes(harness, suffix):
    xmp = (
        b'<r GPano:ProjectionType="equirectangular" GPano:FullPanoWidthPixels="9600" GPano:PoseHeadingDegrees="295" '
        b'GPano:CroppedAreaImageWidthPixels="9600"><GPano:FullPanoHeightPixels>4800</GPano:FullPanoHeightPixels></r>'
    )
    exif = Image.Exif()
    exif.update({0x0112: 3, 0x0110: "Theta"})
    source = save("a.JPG" if suffix == ".JPG" else "a.webp", np.rot90(scene(0), 2), xmp=xmp, exif=exif, quality=98)
    harness(UPSCALE, "bicubic", source)
    with Image.open(f"a_x4{suffix}") as image:
        assert image.info["xmp"] == xmp.replace(b"9600", b"384").replace(b"4800", b"192")
        assert dict(image.getexif()) == {0x0110: "Theta"}
        assert np.abs(np.asarray(image.reduce(4), float) - read_image(source)).mean() < 6


def test_a_real_files_tags_survive(harness, shared):
    harness(UPSCALE, "bicubic", shared / "panoramas-wild/veste-2000x1000.JPG", "--scale", 2, "--out", "large")
    with Image.open("large/veste-2000x1000_x2.JPG") as image:
        tags = [gpano.read_tag(image.info["xmp"], f"CroppedAreaImage{side}Pixels") for side in ("Width", "Height")]
        assert (image.size, tags) == ((4000, 2000), ["4000", "2000"])


def test_nothing_is_overwritten_unasked(harness):
    save("a.png", scene(0))
    save("other/a.png", scene(1))
    before = save("a_x4.png", scene(2)).read_bytes()
    assert "Pass --overwrite" in harness(UPSCALE, "bicubic", "a.png", status=2)
    assert "both the input" in harness(UPSCALE, "bicubic", "a.png", "a_x4.png", "--overwrite", status=2)
    assert "both the output" in harness(UPSCALE, "bicubic", "a.png", "other/a.png", "--out", "large", status=2)
    assert Path("a_x4.png").read_bytes() == before
    harness("upscale --runtime local a.png --overwrite")
    assert read_image(Path("a_x4.png")).shape == (192, 384, 3)


def test_what_cannot_be_enlarged_is_refused(harness):
    save("flat.png", scene(0)[:, :60])
    Image.new("L", (8192, 4096)).save("huge.png")
    printed = harness(UPSCALE, "bicubic", "flat.png", "huge.png", "absent.png", "--scale", 4, status=2)
    assert all(cause in printed for cause in ("not 2:1", "above the limit", "absent.png"))
    assert "harness train" in harness(UPSCALE, "srcnn", save("a.png", scene(0)), "--preset", "paper", status=2)


def test_by_default_a_file_too_large_for_x4_is_enlarged_by_2(harness, monkeypatch):
    monkeypatch.setattr(upscale, "MAX_PIXELS", 384 * 192)
    small, large = save("small.png", scene(0)), save("large.png", scene(1, 96))
    printed = harness("upscale --runtime local", large, small)
    assert "large.png is enlarged by 2" in printed
    assert all(f"Enlarging with fast360 (ours) ×{scale}" in printed for scale in (2, 4))
    assert [read_image(Path(name)).shape for name in ("small_x4.png", "large_x2.png")] == [(192, 384, 3)] * 2
    # A method without weights for ×2 still enlarges the others.
    printed = harness(UPSCALE, "srcnn", large, small, "--out", "other", status=1)
    assert "Not enlarged: large.png. No weights for ×2; it ships ×4, ×8." in printed
    assert [path.name for path in Path("other").iterdir()] == ["small_x4.png"]


def test_a_batch_goes_on_past_files_that_cannot_be_used(harness):
    Path("cut.png").write_bytes(save("first.png", scene(0)).read_bytes()[:999])
    Path("first.xmp").write_text("a sidecar, whose output would have the same name")
    Path("loop.png").symlink_to("loop.png")
    Image.new("L", (8194, 4097)).save("huge.png")
    Path("blocked_x4.png").mkdir()
    causes = {
        "cut.png": "truncated",
        "first.xmp": "cannot be read",
        "loop.png": "cannot be read",
        "huge.png": "above the limit",
        save("flat.png", scene(0)[:, :60]): "not 2:1",
        save("crash.png", scene(0, 40)): "status 7",
        save("blocked.png", scene(0)): "blocked_x4.png",
        save("nan.png", scene(0, 32)): "NaN",
    }
    method = make_method(
        "picky", returning("os._exit(7) if image.shape[2] == 40 else large + 0 / (0 * large + image.shape[2] - 32)")
    )
    printed = harness(UPSCALE, method, *causes, "first.png", save("last.png", scene(1)), "--overwrite", status=1)
    lines = {line.split()[2].rstrip(":"): line for line in printed.splitlines() if line.startswith("Not enlarged")}
    assert len(lines) == len(causes)
    assert all(cause in lines[str(name)] for name, cause in causes.items()), printed
    assert sorted(path.name for path in Path().glob("*_x4.*") if path.is_file()) == ["first_x4.png", "last_x4.png"]
    printed = harness(UPSCALE, "bicubic", "cut.png", "flat.png", status=2)
    assert all(cause in printed for cause in ("truncated", "not 2:1"))


def test_a_method_that_cannot_be_loaded_blames_no_file(harness):
    method = make_method("broken", "def build(scale): raise RuntimeError('no luck')")
    printed = harness(UPSCALE, method, save("a.png", scene(0)), save("b.png", scene(1)), status=1)
    assert (printed.count("no luck"), "a.png" in printed) == (1, False)


def test_a_file_replaced_meanwhile_keeps_its_own_tags(harness, monkeypatch):
    running = upscale.running

    def replace_first(*arguments, **work):
        save("a.jpg", scene(1), xmp=b"<other/>")
        return running(*arguments, **work)

    monkeypatch.setattr(upscale, "running", replace_first)
    harness(UPSCALE, "bicubic", save("a.jpg", scene(0), xmp=b"<own/>"))
    with Image.open("a_x4.jpg") as image:
        assert image.info["xmp"] == b"<own/>"


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "cp874"])
@pytest.mark.parametrize("command", ["methods", "--help"])
def test_output_survives_a_narrow_code_page(command, encoding):
    make_method("mine", toml='description = "γ ≥ 1"', parent="methods")
    ended = subprocess.run([*COMMAND, command], env=os.environ | {"PYTHONIOENCODING": encoding}, capture_output=True)
    assert ended.returncode == 0, ended.stderr
