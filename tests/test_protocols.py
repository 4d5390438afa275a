import csv

import numpy as np
import pytest
import torch
from PIL import Image

import sr360
from sr360.data.degrade import downscale
from sr360.data.fisheye import downscale_as_fisheye
from sr360.images import read_image
from support import save, scene, scores


def test_luma_protocols_match_the_reference_code(shared, device):
    with (shared / "conformance/scores/bicubic.csv").open() as file:
        for row in csv.DictReader(file):
            hr = read_image(shared / f"panoramas/test/{row['image']}.jpg")
            sr = np.asarray(
                Image.fromarray(downscale(hr, int(row["scale"]))).resize((2048, 1024), Image.Resampling.BICUBIC)
            )
            pair = [torch.tensor(picture, device=device).permute(2, 0, 1)[None] for picture in (sr, hr)]
            bposr = sr360.score(*pair, "bposr")
            assert float(bposr.ws_psnr) == pytest.approx(float(row["bposr_ws_psnr"]), abs=1e-4)
            assert float(bposr.ws_ssim) == pytest.approx(float(row["bposr_ws_ssim"]), abs=1e-5)
            assert float(sr360.ws_psnr(*pair, "launet")) == pytest.approx(float(row["launet_ws_psnr"]), abs=1e-4)
            assert sr360.ws_ssim(sr, hr, "osrt") == pytest.approx(float(row["ws_ssim"]), abs=1e-5)


@pytest.mark.parametrize("scale", [4, 8])
def test_fisheye_inputs_match_osrts(shared, scale):
    ours = downscale_as_fisheye(read_image(shared / "panoramas/test/leadenhall-market.jpg"), scale)
    difference = np.abs(
        ours.astype(int) - read_image(shared / f"conformance/scores/leadenhall-market-fisheye-x{scale}.png")
    )
    assert difference.max() <= 1
    assert difference.mean() < 0.005


@pytest.mark.parametrize(("protocol", "decibels", "label"), [("paper", 32.902, "RGB"), ("bposr", 39.939, "BT.601 Y")])
def test_the_channel_is_limited_range_and_labelled(harness, protocol, decibels, label):
    hr = np.full((32, 64, 3), 100, np.uint8)
    save("hr/a.png", hr)
    save("sr/a.png", hr + np.uint8([10, 0, 0]))
    assert label in harness("score sr hr --out out --protocol", protocol)
    assert scores()["ws_psnr"][0] == pytest.approx(decibels, abs=1e-3)


def test_each_protocol_gets_its_own_inputs(harness):
    save("data/HR/a.png", scene(0))
    measured = set()
    for protocol in ("paper", "osrt", "launet"):
        command = f"run --methods bicubic,edsr --runtime local --dataset data --out out --protocol {protocol}"
        if protocol == "launet":
            assert "have none for ×4" in harness(command, status=2)
            save("data/LR/X4/ax4.png", scene(0, 24))
            assert "is 48×24, which is not" in harness(command, status=2)
            save("data/LR/X4/ax4.png", scene(0)[::4, ::4])
        assert ("made for bicubic inputs" in harness(command)) == (protocol != "paper")
        measured.add(scores()["vp_psnr"][0])
    assert len(measured) == 3
