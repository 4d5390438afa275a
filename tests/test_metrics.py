import csv
import math
import subprocess
import sys

import numpy as np
import py360convert.utils
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import sr360
from plain_metrics import plain_scores
from sr360.errors import InputError
from sr360.images import read_image
from sr360.metrics.cpu import ArrayPair
from sr360.metrics.gpu import TensorPair
from support import save, scene, scores, summary

TOLERANCES = {"ws_psnr": 1e-4, "ws_ssim": 1e-5, "vp_psnr": 0.005, "vp_ssim": 1e-4}


@pytest.fixture(autouse=True)
def exact_viewports(monkeypatch):
    """With OpenCV, py360convert rounds its coordinates to 1/32 of a pixel."""
    monkeypatch.setattr(py360convert.utils, "cv2", None)


def bicubic(picture, scale):
    image = Image.fromarray(picture)
    small = image.resize((image.width // scale, image.height // scale), Image.Resampling.BICUBIC)
    return np.array(small.resize(image.size, Image.Resampling.BICUBIC))


def as_batch(*pictures):
    return torch.tensor(np.stack(pictures)).permute(0, 3, 1, 2)


def noisy_pair(seed, height, noise=20):
    hr = scene(seed, height)
    return (hr + np.random.default_rng(seed).normal(0, noise, hr.shape)).clip(0, 255).astype(np.uint8), hr


def reference_rows(shared):
    with (shared / "conformance/scores/bicubic.csv").open() as file:
        return list(csv.DictReader(file))


def assert_scores(actual, expected):
    for metric, tolerance in TOLERANCES.items():
        assert float(getattr(actual, metric)) == pytest.approx(float(expected[metric]), abs=tolerance), metric


def test_scores_match_the_reference_code(shared, device):
    for row in reference_rows(shared):
        hr = read_image(shared / f"panoramas/test/{row['image']}.jpg")
        sr = bicubic(hr, int(row["scale"]))
        assert_scores(sr360.score(sr, hr), row)
        assert_scores(sr360.score(as_batch(sr).to(device) / 255, as_batch(hr).to(device) / 255), row)


def test_run_matches_the_reference_code(shared, harness):
    harness("run --methods bicubic --scale 4,8 --runtime local --out out --dataset", shared / "panoramas")
    measured = scores().set_index(["image", "scale"])
    for row in reference_rows(shared):
        assert_scores(measured.loc[row["image"], int(row["scale"])], row)
    assert summary()["ws_psnr"].round(2).tolist() == [28.66, 26.35]


def test_score_command_matches_the_reference_code(shared, harness):
    row = reference_rows(shared)[0]
    hr = read_image(shared / f"panoramas/test/{row['image']}.jpg")
    save("hr/a.png", hr, compress_level=0)
    save("sr/a.png", bicubic(hr, int(row["scale"])), compress_level=0)
    assert f"{float(row['ws_psnr']):.2f}" in harness("score sr hr --out out")
    assert_scores(scores().iloc[0], row)


@given(seed=st.integers(0, 999), half_height=st.integers(12, 40), noise=st.sampled_from([3, 20, 200]))
def test_scores_match_the_plain_libraries(seed, half_height, noise):
    sr, hr = noisy_pair(seed, 4 * half_height, noise)
    expected = dict(zip(TOLERANCES, plain_scores(sr, hr), strict=True))
    assert_scores(sr360.score(sr, hr), expected)


@given(seed=st.integers(0, 999), height=st.integers(22, 150))
def test_torch_kernels_equal_the_numba_ones(seed, height):
    sr, hr = noisy_pair(seed, height)
    arrays, tensors = ArrayPair(sr, hr), TensorPair(torch.tensor(sr), torch.tensor(hr))
    np.testing.assert_allclose(tensors.row_errors(), arrays.row_errors(), rtol=1e-6)
    np.testing.assert_allclose(tensors.row_similarities(), arrays.row_similarities(), atol=1e-5)
    np.testing.assert_allclose(tensors.viewport_means(), arrays.viewport_means(), rtol=1e-3)


@given(seed=st.integers(0, 999), half_height=st.integers(12, 40))
def test_scores_are_symmetric_and_blind_to_mirrors(seed, half_height):
    sr, hr = noisy_pair(seed, 4 * half_height)
    expected = sr360.score(sr, hr)._asdict()
    assert_scores(sr360.score(hr, sr), expected)
    assert_scores(sr360.score(sr[::-1, ::-1], hr[::-1, ::-1]), expected)
    assert sr360.ws_psnr(np.roll(sr, seed, 1), np.roll(hr, seed, 1)) == pytest.approx(expected["ws_psnr"])


@pytest.mark.parametrize(("row", "decibels"), [(0, 36.474), (1, 32.646)])
def test_rows_weigh_by_latitude(row, decibels):
    hr = np.full((4, 8, 3), 100, np.uint8)
    sr = hr.copy()
    sr[row] += 10
    assert sr360.ws_psnr(sr, hr) == pytest.approx(decibels, abs=1e-3)


@pytest.mark.parametrize(("a", "b", "decibels"), [(0, 20, 22.110), (20, 0, 22.110), (0, 255, 0), (255, 254, 48.131)])
def test_flat_images_have_closed_form_scores_also_at_the_seam_and_poles(a, b, decibels):
    result = sr360.score(np.full((32, 64, 3), a, np.uint8), np.full((32, 64, 3), b, np.uint8))
    similarity = (2 * a * b + 2.55**2) / (a * a + b * b + 2.55**2)
    assert result == pytest.approx((decibels, similarity, decibels, similarity), abs=5e-4)


def test_scoring_uses_neither_opencv_nor_torch():
    code = "import sys, numpy, sr360; x = numpy.zeros((32, 64, 3), 'uint8'); sr360.score(x, x); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "numba" in loaded
    assert not {"cv2", "py360convert", "torch"}.intersection(loaded)


def test_identical_images_score_infinity_and_one():
    assert sr360.score(scene(0), scene(0)) == pytest.approx((math.inf, 1, math.inf, 1))


def test_batches_give_one_score_for_each_image(device):
    pairs = [noisy_pair(seed, 48, noise) for seed, noise in enumerate((5, 40))]
    sr, hr = (as_batch(*pictures).to(device) for pictures in zip(*pairs, strict=True))
    for function in (sr360.ws_psnr, sr360.ws_ssim):
        expected = [function(*pair) for pair in pairs]
        assert function(sr, hr).tolist() == pytest.approx(expected, abs=1e-5)
        with torch.autocast(device):
            assert function((sr / 255).requires_grad_(), hr / 255).tolist() == pytest.approx(expected, abs=1e-5)
        assert function(sr, hr).device.type == device


def test_float_outputs_are_clamped_and_rounded():
    sr = torch.tensor([-0.1, 0.999, 1.1]).view(1, 3, 1, 1).expand(1, 3, 4, 8)
    hr = torch.tensor([0, 255, 255], dtype=torch.uint8).view(1, 3, 1, 1).expand(1, 3, 4, 8)
    assert sr360.ws_psnr(sr, hr) == math.inf


@pytest.mark.parametrize(
    ("sr", "hr", "cause"),
    [
        (scene(0) / 255, scene(0), "sr must be a uint8 array"),
        (scene(0)[..., 0], scene(0)[..., 0], r"shape \(H, W, 3\)"),
        (scene(0, 24), scene(0), "but hr has"),
        (scene(0, 12), scene(0, 12), "at least 44×22"),
        (as_batch(scene(0)).float(), as_batch(scene(0)), "sr must be in 0–1"),
        (as_batch(scene(0)) / 127.5 - 1, as_batch(scene(0)) / 255, "sr must be in 0–1, but it looks like −1 to 1"),
        (as_batch(scene(0)) / 255, (as_batch(scene(0)) / 127.5 - 1).clamp(min=-0.4), "hr must be in 0–1"),
        (as_batch(scene(0)), as_batch(scene(0)) / 127.5 - 2, "hr must be in 0–1"),
        (as_batch(scene(0)) * math.nan, as_batch(scene(0)), "NaN"),
        (as_batch(scene(0))[0], as_batch(scene(0))[0], r"\(N, 3, H, W\)"),
        (scene(0), as_batch(scene(0)), "torch tensor too"),
    ],
)
def test_bad_input_is_refused_by_its_cause(sr, hr, cause):
    with pytest.raises(InputError, match=cause):
        sr360.score(sr, hr)
