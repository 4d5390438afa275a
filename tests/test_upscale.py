from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch import nn

from sr360.data import gpano
from sr360.images import read_image
from sr360.nn.pixels import to_levels
from sr360.worker.pieces import enlarge_in_strips
from support import make_method, returning, save, scene

UPSCALE = "upscale --runtime local --method"


@given(width=st.integers(8, 300), widest=st.sampled_from([48, 64, 136, 512]), roll=st.integers(0, 50))
def test_strips_equal_one_pass_over_the_whole_cylinder(width, widest, roll):
    network = nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1), nn.Conv2d(8, 48, 3, padding=1), nn.PixelShuffle(4), nn.Sigmoid()
    )
    image = torch.rand(1, 3, 5, width)
    with torch.no_grad():
        whole = to_levels(network(image.repeat(1, 1, 1, 3))[..., 4 * width : 8 * width])
        pieced = enlarge_in_strips(network, image.roll(roll, 3), 4, widest).roll(-4 * roll, 3)
    difference = (pieced.int() - whole).abs()
    assert difference.max() <= 1
    assert difference.float().mean() < 0.002


def test_a_network_that_pools_over_its_input_leaves_no_step():
    def pooling(strip):
        return strip.mean().expand(1, 3, 4, 4 * strip.shape[3])

    image = torch.sin(torch.arange(400) * 2 * torch.pi / 400).expand(1, 3, 1, 400) / 2 + 0.5
    row = enlarge_in_strips(pooling, image, 4, 96)[0, 0, 0].int()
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
    printed = harness(UPSCALE, "bicubic", "flat.png", "huge.png", "absent.png", status=2)
    assert all(cause in printed for cause in ("not 2:1", "above the limit", "absent.png"))
    assert "harness train" in harness(UPSCALE, "srcnn", save("a.png", scene(0)), "--preset", "paper", status=2)
