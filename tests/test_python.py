"""`benchmark`, `run_study`, `load_dataset` and the losses."""

import random
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch import nn

import sr360
from sr360.worker.loading import import_plugin
from support import TINY, computed, make_dataset, make_method, scene, scores

pytestmark = pytest.mark.usefixtures("without_figures")

MANUAL = Path(__file__).parents[1] / "docs" / "python.md"


@pytest.fixture
def module():
    """In training mode, with a norm and dropout that would show it. Its weights are in tiny.pth too."""
    make_dataset()
    network = import_plugin(Path(make_method("tiny", TINY)).resolve()).build(4)
    with torch.no_grad():
        network.detail[4].weight /= 20
    torch.save(network.state_dict(), "tiny.pth")
    return network


def test_a_module_gets_its_folders_scores_and_costs_and_is_left_as_it_was(harness, module):
    module.detail[3].eval()
    weights = {key: value.clone() for key, value in module.state_dict().items()}
    states = torch.get_rng_state(), random.getstate(), np.random.get_state()[1]  # noqa: NPY002
    threads = torch.get_num_threads()
    results = sr360.benchmark({"My net": module, "bicubic": "bicubic"}, dataset="data", scale=4)
    assert (module.training, module.detail[3].training, torch.is_grad_enabled()) == (True, False, True)
    assert all(torch.equal(value, weights[key]) and value.is_contiguous() for key, value in module.state_dict().items())
    assert torch.equal(states[0], torch.get_rng_state())
    assert (states[1], threads) == (random.getstate(), torch.get_num_threads())
    assert (states[2] == np.random.get_state()[1]).all()  # noqa: NPY002

    harness("run --methods ./tiny,bicubic --weights tiny=tiny.pth --dataset data --runtime local --out out")
    folder = pd.read_csv("out/summary.csv")
    assert (list(results.summary), list(results.scores)) == (list(folder), list(scores()))
    assert results.summary["label"].tolist() == ["My net", "Bicubic"]
    figures = ["ws_psnr", "ws_ssim", "vp_psnr", "vp_ssim", "params", "gmacs", "peak_mb"]
    np.testing.assert_allclose(results.summary[figures].astype(float), folder[figures], rtol=1e-5, atol=1e-6)


def test_a_module_is_never_cached_and_its_results_save_and_show(harness, module, store, capsys):
    first = sr360.benchmark({"<b>ours": module}, dataset="data")
    with torch.no_grad():
        module.detail[4].bias += 0.05
    second = sr360.benchmark({"<b>ours": module}, dataset="data")
    assert second.summary["ws_psnr"][0] != first.summary["ws_psnr"][0]
    assert len(computed(capsys.readouterr().err)) == 2
    assert not list(store.root.glob("outputs/**/*.png"))
    shown = first._repr_html_()
    assert all(part in shown for part in ("<table", "&lt;b&gt;ours", f"{first.summary['ws_psnr'][0]:.2f}"))

    first.save("out")
    output, reference = (np.asarray(Image.open(path)) for path in sorted(Path("out/images").glob("*/x4/scene4.png")))
    assert sr360.ws_psnr(output, reference) == pytest.approx(scores()["ws_psnr"][0], abs=1e-4)
    assert "could not be checked" in harness("verify out --runtime local", status=1)
    assert "module in memory" in harness("pack out", status=2)


def test_a_module_that_fails_gets_a_row_and_a_wrong_call_raises(module):
    results = sr360.benchmark({"double": nn.Upsample(scale_factor=2), "ours": module}, dataset="data")
    assert results.summary["status"].tolist() == ["failed", "ok"]
    for methods, more, message in [
        (module, {}, "needs a name"),
        ({"ours": len}, {}, "torch.nn.Module"),
        (["edrs"], {}, "edsr"),
        (["bicubic"], {"scale": 1}, "scales"),
        ([], {}, "no methods"),
    ]:
        with pytest.raises(ValueError, match=message):
            sr360.benchmark(methods, dataset="data", **more)


def test_a_study_gives_in_python_what_the_command_writes(harness, module, capsys):
    Path("study.toml").write_text('test = "data"\nrows = [{ method = "./tiny", weights = "tiny.pth" }]')
    sr360.run_study("study.toml", runtime="local").save("saved")
    assert computed(capsys.readouterr().err) == ["tiny"]
    assert not computed(harness("study study.toml --runtime local --out out"))
    for name in ("summary.csv", "scores.csv", "tables/main.tex"):
        assert Path("saved", name).read_text() == Path("out", name).read_text()


def test_a_dataset_holds_the_pixels_that_a_run_uses():
    pairs = sr360.load_dataset(make_dataset(), split="train", scale=4)
    assert pairs.names == ["scene0", "scene1", "scene2"]
    lr, hr = pairs[1]
    small = np.asarray(Image.fromarray(scene(1)).resize((24, 12), Image.Resampling.BICUBIC))
    assert torch.equal(hr, torch.tensor(scene(1)).permute(2, 0, 1) / 255)
    assert torch.equal(lr, torch.tensor(small).permute(2, 0, 1) / 255)
    with pytest.raises(ValueError, match="train"):
        sr360.load_dataset("data", split="training")


@given(st.integers(0, 1000), st.integers(8, 30), st.integers(1, 60))
def test_the_losses_agree_with_the_scores(seed, half, noise):
    hr = scene(seed, 2 * half)
    sr = np.clip(hr + np.random.default_rng(seed).normal(0, noise, hr.shape), 0, 255).astype(np.uint8)
    pair = [torch.tensor(each).permute(2, 0, 1)[None] / 255 for each in (sr, hr)]
    assert -10 * sr360.losses.ws_mse(*pair).log10().item() == pytest.approx(sr360.ws_psnr(sr, hr), abs=1e-4)
    assert 1 - sr360.losses.ws_ssim_loss(*pair).item() == pytest.approx(sr360.ws_ssim(sr, hr), abs=5e-5)
    areas = np.cos((np.arange(2 * half) + 0.5 - half) * np.pi / (2 * half))
    expected = np.average(np.abs(sr / 255 - hr / 255).mean((1, 2)), weights=areas)
    assert sr360.losses.ws_l1(*pair).item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", sr360.losses.__all__)
def test_the_losses_have_true_gradients(name, device):
    sr, hr = torch.rand(2, 2, 3, 12, 14, dtype=torch.float64, device=device)
    assert torch.autograd.gradcheck(getattr(sr360.losses, name), (sr.requires_grad_(), hr), fast_mode=True)


def test_the_manuals_examples_run():
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.S)), names)
    assert names["results"].summary["status"].tolist() == ["ok", "ok"]
    assert names["model"][0].weight.grad.any()
    assert Path("out/report.html").is_file()
