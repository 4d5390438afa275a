"""The shipped weights, and the job that they make possible."""

import hashlib
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter

from networks import WITH_WEIGHTS
from sr360.data.dataset import open_dataset
from sr360.plugins.discovery import read_method
from sr360.plugins.folders import builtin_folder
from sr360.recipe import Recipe
from sr360.results.files import Results
from sr360.study.record import LIBRARIES
from sr360.study.weights.file import recipe_of
from sr360.worker.weights import read_record
from support import summary

ALL_SHIPPED = sorted(builtin_folder("methods").glob("*/weights/*.safetensors"))
SHIPPED = [path for path in ALL_SHIPPED if path.parts[-3] != "fast360"]  # whose stages test_fast360.py checks
EVERY_NETWORK = [*WITH_WEIGHTS, "fast360"]
REFERENCE = Path(__file__).parents[1] / "results" / "reference"
WHOLE_PANORAMAS = {"steps": 500, "batch": 1, "strip_width": 0, "learning_rate": 1e-2}


def test_all_were_trained_on_the_same_images_and_all_but_bposr_with_one_budget(shared):
    hashes = {hashlib.sha256(path.read_bytes()).hexdigest() for path in shared.glob("panoramas/train/*")}
    expected = {(name, f"lite-x{scale}") for name in WITH_WEIGHTS for scale in (4, 8)}
    assert {(path.parts[-3], path.stem) for path in SHIPPED} == expected
    assert sum(path.stat().st_size for path in ALL_SHIPPED) <= 12_000_000
    for path in SHIPPED:
        record = read_record(path)
        assert {image["sha256"] for image in record["train"]} == hashes
        recipe = TypeAdapter(Recipe).validate_python(recipe_of(record))
        assert recipe == read_method(path.parents[1]).presets["lite"].training
        own = WHOLE_PANORAMAS if record["method"] == "bposr" else {}
        assert replace(recipe, rate_factors={}, freeze_norms_at=None) == Recipe(**own)
        assert (record["seed"], record["method"]) == (0, path.parts[-3])
        assert record["command"].startswith("harness train ")
        assert record["scale"] != 4 or path.stat().st_size < 750_000


@pytest.mark.usefixtures("without_figures")
@pytest.mark.parametrize(("scale", "gain"), [(4, 0.3), (8, 0.2)])
def test_each_beats_bicubic_on_the_validation_images(harness, shared, scale, gain):
    harness(f"run --methods all --scale {scale} --runtime local --out out --split val --dataset", shared / "panoramas")
    gains = summary()["ws_psnr"].drop("bicubic") - summary().loc["bicubic", "ws_psnr"]
    assert list(gains.index) == EVERY_NETWORK
    assert (gains >= gain).all(), gains
    reported = [
        read_record(builtin_folder("methods") / name / f"weights/lite-x{scale}.safetensors")["val_ws_psnr"]
        for name in EVERY_NETWORK
    ]
    assert summary().loc[EVERY_NETWORK, "ws_psnr"].tolist() == pytest.approx(reported, abs=0.005)


@pytest.mark.usefixtures("without_figures")
def test_the_reference_results_still_hold(harness, shared):
    harness("run --methods all --scale 4,8 --limit 1 --runtime local --out out --dataset", shared / "panoramas")
    now = Results.load(Path("out"))
    for name, rows in (("panoramas", 18), ("paper", 18), ("baselines", 12)):
        both = now.scores.merge(Results.load(REFERENCE / name).scores, on=["method", "scale", "image"])
        assert len(both) == rows
        np.testing.assert_allclose(both["ws_psnr_x"], both["ws_psnr_y"], rtol=0, atol=1e-3)


def test_the_real_checkpoints_in_the_reference_results_have_their_known_scores(shared):
    known = pd.read_csv(shared / "checkpoints/scores.csv").query("split == 'test'").set_index("image")
    ours = Results.load(REFERENCE / "baselines").scores.pivot_table("ws_psnr", "image", "method")
    np.testing.assert_allclose(
        ours.loc[known.index, ["span_released", "dctlsa"]], known[["span", "dctlsa"]], atol=0.002
    )


def test_the_readme_and_the_lock_file_agree_with_the_reference_results():
    root = REFERENCE.parents[1]
    table = (REFERENCE / "baselines/tables/readme.md").read_text(encoding="utf-8")
    assert table in (root / "README.md").read_text(encoding="utf-8")
    pins = dict(re.findall(r"([\w-]+)==([\w.]+)", (root / "requirements.lock").read_text().lower()))
    for folder in REFERENCE.iterdir():
        versions = Results.load(folder).record["versions"]
        assert all(versions[name].removesuffix("+cpu") == pins[name] for name in LIBRARIES)


def test_the_default_run_needs_no_network_and_says_that_it_is_a_demonstration(harness, hosts, store):
    printed = harness("run --methods all --scale 4 --out out")
    assert "local runtime" in printed
    assert "a demonstration" in Path("out/tables/summary.md").read_text(encoding="utf-8")
    assert summary()["ws_psnr"].idxmin() == "bicubic"
    assert summary()[["params", "gmacs", "gflops", "seconds", "peak_mb"]].notna().all(axis=None)
    assert summary()["gflops"].tolist() == pytest.approx(2 * summary()["gmacs"].to_numpy())
    assert not hosts.transfers
    assert {image.size for images in open_dataset("demo", store).splits.values() for image in images} == {(1280, 640)}
