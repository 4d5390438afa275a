"""What is computed again after a change, and what `harness cache` removes."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from sr360.io.png import write_png
from sr360.store import is_whole
from support import COMMAND, TINY, computed, copy_of_sr360, edit, make_dataset, make_method, returning, scores

RUN = "run --runtime local --dataset data --out out --methods"
TRAIN = "train --runtime local --dataset data --steps 1 --methods"


def test_a_weight_or_a_setting_recomputes_its_method_alone(harness):
    make_dataset(test=1)
    zoom = "from torch import nn\nbuild = lambda scale, mode: nn.Upsample(scale_factor=scale, mode=mode)"
    methods = ",".join([make_method("tiny", TINY), make_method("zoom", zoom, 'settings.mode = "nearest"')])
    harness(TRAIN, "./tiny", "--out", ".")
    shutil.rmtree("store/trained")
    assert computed(harness(RUN, methods)) == ["tiny", "zoom"]
    before = scores()["ws_psnr"]

    weights = safetensors.numpy.load_file("tiny/weights/lite-x4.safetensors")
    weights["detail.4.bias"][0] += 0.5
    safetensors.numpy.save_file(weights, "tiny/weights/lite-x4.safetensors")
    assert computed(harness(RUN, methods)) == ["tiny"]
    make_method("zoom", zoom, 'settings.mode = "bilinear"')
    assert computed(harness(RUN, methods)) == ["zoom"]
    assert (scores()["ws_psnr"] != before).all()
    assert computed(harness(RUN, f"bicubic,{methods}")) == ["Bicubic"]


def test_a_shared_layer_recomputes_the_methods_that_use_it_and_the_worker_all():
    make_dataset(test=1)
    call, run = (
        copy_of_sr360(),
        f"{RUN} bicubic,{make_method('noisy', returning('large + torch.rand_like(large) / 9'))}",
    )
    assert computed(call(run)) == ["Bicubic", "noisy"]
    before = scores()["ws_psnr"]
    edit("copy/harness/sr360/nn/bicubic.py", "/ 255", "/ 256")
    assert computed(call(run)) == ["Bicubic"]
    assert (scores()["ws_psnr"] != before).tolist() == [True, False]
    edit("copy/harness/sr360/dispatch.py", "import traceback", "import traceback  # a remark")
    assert computed(call(run)) == ["Bicubic", "noisy"]


def test_pruning_is_refused_beside_a_run_that_is_writing_its_results(harness, monkeypatch):
    make_dataset()
    harness(RUN, "bicubic")
    before, attempts = scores(), []

    def prune_meanwhile(*_):
        attempts.append(subprocess.run([*COMMAND, "cache", "prune"], capture_output=True, text=True))
        return ()

    monkeypatch.setattr("sr360.report.draw.draw_figures", prune_meanwhile)
    harness(RUN, "bicubic")
    assert [(each.returncode, "Another command" in each.stderr) for each in attempts] == [(2, True)]
    assert scores().equals(before)


def test_pruning_keeps_what_cannot_be_remade_and_weights_go_only_when_named(harness, store):
    make_dataset()
    harness(TRAIN, make_method("tiny", TINY), "--scale", "2,4")
    harness(RUN, "./tiny")
    precious = [
        store.path(*place)
        for place in (
            ("downloads", "a.zip"),
            ("pins", "a.json"),
            ("outputs", "thesis.png"),
            ("scratch", "project/notes"),
        )
    ]
    for path in precious:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    before = scores()
    assert "tiny/lite-x4/" in harness("cache")
    with store.scratch():
        assert "Another command" in harness("cache prune", status=2)
    harness("cache prune")
    left = {
        path for path in store.root.rglob("*") if path.is_file() and not path.is_relative_to(store.root / "trained")
    }
    assert left - {Path(store.gate().lock_file)} == set(precious)
    assert computed(harness(RUN, "./tiny")) == ["tiny"]
    assert scores().equals(before)

    for wrong in ("tin", "..", "", "/"):
        assert "Unknown training" in harness("cache prune --trained", wrong, status=2)
    harness("cache prune --trained tiny/lite-x2")
    assert [path.parts[-3] for path in store.root.rglob("weights.safetensors")] == ["lite-x4"]


@given(height=st.integers(1, 40), width=st.integers(1, 40), seed=st.integers(0, 99))
def test_pillow_reads_our_png_files_back_exactly(tmp_path_factory, height, width, seed):
    path = tmp_path_factory.getbasetemp() / "picture.png"
    picture = np.random.default_rng(seed).integers(256, size=(width, height, 3), dtype=np.uint8).swapaxes(0, 1)
    write_png(path, picture)
    with Image.open(path) as image:
        image.verify()  # the checksums
    np.testing.assert_array_equal(Image.open(path), picture)
    assert is_whole(path)
    path.write_bytes(path.read_bytes()[: seed % path.stat().st_size])
    assert not is_whole(path)
