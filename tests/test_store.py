"""What is computed again after a change, and what `harness cache` removes."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from sr360.plugins.folders import PACKAGE, builtin_folder
from sr360.png import write_png
from sr360.store import is_whole
from support import COMMAND, TINY, make_dataset, make_method, scores

RUN = "run --runtime local --dataset data --out out --methods"
TRAIN = "train --runtime local --dataset data --steps 1 --methods"


def computed(printed):
    return [line.partition(" ×")[0] for line in printed.splitlines() if ": done" in line]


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


def test_a_shared_layer_recomputes_the_methods_that_use_it():
    make_dataset(test=1)
    shutil.copytree(PACKAGE, "copy/harness/sr360")
    for name in ("methods", "datasets"):
        Path("copy", name).symlink_to(builtin_folder(name))

    def run():
        environment = os.environ | {"PYTHONPATH": str(Path("copy/harness").resolve())}
        command = [*COMMAND, *RUN.split(), "bicubic,srcnn,edsr"]
        return computed(subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stderr)

    assert run() == ["Bicubic", "SRCNN", "EDSR"]
    before, layer = scores()["ws_psnr"], Path("copy/harness/sr360/nn/bicubic.py")
    layer.write_text(layer.read_text(encoding="utf-8").replace("/ 255", "/ 256"), encoding="utf-8")
    assert run() == ["Bicubic", "SRCNN"]
    assert (scores()["ws_psnr"] != before).tolist() == [True, True, False]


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
