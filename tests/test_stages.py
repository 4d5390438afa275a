"""Trainings that start from earlier weights, and flat photographs."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import torch

from sr360.errors import InputError
from sr360.plugins.discovery import known_methods
from sr360.study.candidate import Candidate
from sr360.study.expanding import expand
from sr360.study.reading import read_study
from sr360.study.training.curves import Curves
from sr360.study.training.initial import inheritance, source_scale
from sr360.study.weights.file import Weights, seen_images
from sr360.worker.weights import read_record
from support import TINY, make_dataset, make_method, save, scene, summary

# Most of its weights are the same at every scale.
DEEP = TINY.replace("nn.ReLU(),", "nn.ReLU(), nn.Conv2d(channels, channels, 7, padding=3),")
TERMS = """
    def build_loss(model):
        def loss(model, small, reference):
            error = model(small) - reference
            return {"l1": error.abs().mean(), "mse": error.square().mean()}

        return loss
"""
TRAIN = "train --runtime local --methods ./tiny --dataset"
STAGES = """
train = "data"
test = "data"

[[rows]]
name = "tuned"
method = "./tiny"
init = { row = "flat", scale = 2 }
set = { training = { steps = 3, learning_rate = 1e-5, validations = 1, rotations = 1 } }

[[rows]]
name = "flat"
method = "./tiny"
train = "photos"
scales = [2]
set = { training = { steps = 30, patch = 8, shifts = 3, augment = ["flip", "turn"], optimiser = "adamw" } }
"""


@pytest.fixture(autouse=True)
def pictures():
    make_dataset()
    make_method("tiny", DEEP + TERMS)
    for seed, size in enumerate([(40, 60), (70, 50), (64, 64)], start=20):
        save(f"photos/photo{seed}.png", scene(seed, 96)[: size[0], : size[1]])
    save("photos/holiday.png", scene(30))


def study(text=STAGES):
    Path("study.toml").write_text(text, encoding="utf-8")
    return Path("study.toml")


@pytest.mark.usefixtures("without_figures")
def test_a_study_pretrains_at_x2_on_flat_pictures_and_fine_tunes_at_x4_on_panoramas(harness, store):
    command = f"study {study()} --runtime local"
    jobs = harness(command, "--dry-run")
    assert 0 < jobs.index("Train tiny ×2, seed 0: 30 steps") < jobs.index("Train tiny ×4, seed 0: 3 steps")
    assert "These start afresh: detail.5.weight, detail.5.bias." in harness(command, "--out", "out")
    flat, tuned = (next(store.root.glob(f"trained/tiny/lite-x{scale}/*/weights.safetensors")) for scale in (2, 4))
    np.testing.assert_allclose(
        *(safetensors.numpy.load_file(path)["detail.3.weight"] for path in (flat, tuned)), atol=5e-4
    )
    assert "3 steps on data" in summary().loc["tuned", "weights"]
    assert "after 30 steps of 2 patches of 8×8 on photos at ×2" in summary().loc["tuned", "weights"]
    assert "holiday" not in Path("out/run.json").read_text(encoding="utf-8")
    curves = pd.read_csv(flat.with_name("curves.csv"))
    np.testing.assert_allclose(curves["loss_l1"] + curves["loss_mse"], curves["loss"], rtol=1e-4)
    assert "Train tiny" not in harness(command, "--dry-run")

    save("seen/again.jpg", scene(30))
    run = f"run --runtime local --methods ./tiny --weights tiny={tuned} --dataset"
    assert "again.jpg shows 'holiday', a training image of tiny" in harness(run, "seen", status=2)
    assert "perhaps a flat photograph" in harness(run, "photos", status=2)
    # Another first stage leaves the second to be trained again.
    study(STAGES.replace("steps = 30", "steps = 31"))
    assert harness(command, "--dry-run").count("Train tiny") == 2


def test_init_takes_a_file_of_unknown_origin_and_says_so(harness, store):
    (candidate,) = expand(read_study(study('test = "data"\n[[rows]]\nmethod = "./tiny"'), store), store)
    torch.save({"params_ema": {"detail.3.weight": torch.full((4, 4, 7, 7), 0.25)}}, "old.pth")
    command = f"{TRAIN} data,photos --steps 1 --set training.learning_rate=1e-5 --out . --init"
    assert "7 images of data + photos, 4 of them flat photographs" in harness(command, "old.pth")
    np.testing.assert_allclose(
        safetensors.numpy.load_file(candidate.shipped_weights)["detail.3.weight"], 0.25, atol=1e-3
    )
    told = candidate.describe(Weights.read(candidate.shipped_weights, "shipped"))
    assert "after old.pth, whose training data is unknown, not checked for test images" in told
    assert "already trained" in harness(command, "old.pth")

    assert "already trained" not in harness(command, "shipped", "--scale", 2)
    stages = read_record(Path("tiny/weights/lite-x2.safetensors"))["init"]
    assert [(stage["checked"], stage.get("scale")) for stage in stages] == [(True, 4), (False, None)]


@pytest.mark.usefixtures("without_figures")
def test_a_fine_tuning_scores_its_start_and_says_if_it_ends_below_it(harness):
    harness(f"{TRAIN} data --steps 20 --out first")
    first = Path("first/tiny/weights/lite-x4.safetensors")
    tune = f"{TRAIN} data --init {first} --steps 3 --out . --set training.optimiser=adam,training.learning_rate="
    printed, record = harness(tune + "0.1"), read_record(Path("tiny/weights/lite-x4.safetensors"))
    assert record["initial_val_ws_psnr"] == pytest.approx(read_record(first)["val_ws_psnr"], abs=0.005)
    assert f"{record['initial_val_ws_psnr']:.2f} dB on val at step 0/3" in printed
    assert f"{record['initial_val_ws_psnr'] - record['val_ws_psnr']:.3f} dB worse on val" in printed
    assert "worse" not in harness(f"{TRAIN} data --init shipped --steps 20")  # from the spoilt weights


def test_a_refused_start_leaves_no_training(harness, store):
    torch.save({"other.weight": torch.zeros(3, 3)}, "other.pth")
    assert "It cannot start from other.pth" in harness(f"{TRAIN} data --init other.pth", status=1)
    assert not list(store.root.glob("trained/*/*/*/"))


@pytest.mark.usefixtures("without_figures")
def test_a_row_states_the_patches_that_its_images_allowed(harness):
    """The inputs are 24×12."""
    harness(f"{TRAIN} data --steps 1 --set training.patch=192,training.augment=flip,turn --out first")
    first = Path("first/tiny/weights/lite-x4.safetensors")
    assert read_record(first)["recipe"]["augment"] == ["flip", "turn"]
    harness(f"{TRAIN} data --steps 2 --set training.patch=16,training.augment=flip --init {first} --out .")
    harness("run --runtime local --methods ./tiny --dataset data --out out --weights tiny=shipped")
    assert summary().loc["tiny", "weights"].count("of 2 patches of 12×12") == 2
    assert "3 steps of 2 patches of 12×12" in Path("out/tables/summary.md").read_text(encoding="utf-8")


def test_rows_with_one_label_are_told_apart_while_they_run(store):
    text = STAGES + '[[rows]]\nname = "scratch"\nmethod = "./tiny"'
    titles = [each.title for each in expand(read_study(study(text), store), store)]
    assert titles == ["tiny (tuned) ×4", "tiny (scratch) ×4", "tiny ×2"]


def test_images_are_inherited_through_a_chain():
    def after(earlier, name):
        own = {"train": [{"sha256": name}, {"sha256": "shared"}], "val": [{"sha256": f"{name} val"}], "recipe": {}}
        return Weights(Path(), "", json.loads(json.dumps(own | inheritance(earlier, own))))

    record = after(after(after(None, "a"), "b"), "c").record
    assert [image["sha256"] for image in seen_images(record, "train")] == ["c", "shared", "b", "a"]
    assert [image["sha256"] for image in seen_images(record, "val")] == ["c val", "b val", "a val"]


def test_released_and_shipped_weights_come_from_the_nearest_scale():
    def edsr(preset, scale):
        return Candidate.of(known_methods()["edsr"], preset, scale, {})

    assert [source_scale(edsr("baseline", scale), "released") for scale in (2, 4, 8)] == [2, 4, 4]
    assert [source_scale(edsr("lite", scale), "shipped") for scale in (2, 4, 8)] == [4, 4, 8]
    with pytest.raises(InputError, match="Take the preset paper or baseline"):
        source_scale(edsr("lite", 4), "released")


def test_each_seed_and_swept_value_starts_from_its_own(store):
    make_method("tiny", DEEP, "settings.channels = 4")
    text = "seeds = 2" + STAGES.replace('"./tiny"', '"./tiny"\nsweep.channels = [4, 6]')
    tuned = [each for each in expand(read_study(study(text), store), store) if each.scale == 4]
    assert [(each.parent.name, each.parent.seed) for each in tuned] == [
        (f"flat-{n}", s) for n in (4, 6) for s in (0, 1)
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('row = "flat"', 'row = "flap"', r"'rows\[1\].init'.*flap"),
        (", scale = 2 }", " }", r"'rows\[1\].init': The row 'flat' has no ×4"),
        ("scales = [2]", 'scales = [2]\ninit = { row = "none" }', r"'rows\[2\].init'.*none"),
        ("scales = [2]", 'scales = [2]\ninit = { row = "tuned", scale = 4 }', r"'rows\[1\].init'.*from each other"),
        ("scales = [2]", "scales = [2]\nseeds = [1, 2]", r"'rows\[1\].init'.*none with seed 0"),
        ("scales = [2]", 'scales = [2]\nsweep."training.batch" = [1, 2]', r"'rows\[1\].init'.*flat-1, flat-2"),
        ("scales = [2]", 'scales = [2]\ninit = "none.pth"', r"'rows\[2\].init'.*none.pth"),
        ("scales = [2]", 'scales = [2]\ninit = "shipped"', r"'rows\[2\].init'.*no shipped weights"),
        ('{ row = "flat", scale = 2 }', '"flat"', r"'rows\[1\].init'.* write init = \{ row = .flat. \}"),
        ('train = "data"', "", r"'rows\[1\].init': It would do nothing"),
        ("scale = 2", "scales = 2", r"rows\[1\].init"),
    ],
)
def test_a_wrong_stage_is_refused_by_its_key(store, old, new, message):
    with pytest.raises(InputError, match=message):
        read_study(study(STAGES.replace(old, new)), store)


@pytest.mark.parametrize(
    ("toml", "flags", "cause"),
    [
        ("needs_latitude = true", "", "tiny needs to know each row's latitude"),
        ("whole_panoramas = true", "", "tiny needs to know each row's latitude"),
        ("", "--set training.loss=ws_l1", "weighs each row by its latitude"),
        ("", "--set training.rotations=1", "Only panoramas are rolled or rotated"),
        ("", "--protocol osrt", "degrades on the sphere"),
    ],
)
def test_what_needs_the_sphere_is_refused_flat_photographs(harness, toml, flags, cause):
    make_method("tiny", DEEP, toml)
    assert f"{cause}, and photos holds flat photographs" in harness(f"{TRAIN} photos {flags}", status=2)


def test_curves_are_plotted_and_logged_as_they_grow(monkeypatch):
    reader = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    monkeypatch.setattr("sr360.study.training.curves.PLOT_SECONDS", 0)
    curves, table = Curves(Path(), "tiny"), "step,loss,val_ws_psnr,loss_style\n1,0.5,,2\n"
    for text in (table, table + "2,0.25,30,1\n"):
        Path("curves.csv").write_text(text, encoding="utf-8")
        curves.update()
    assert Path("curves.png").exists()
    events = reader.EventAccumulator("tensorboard").Reload()
    curves.close()
    logged = {
        tag: [(each.step, *each.tensor_proto.float_val) for each in events.Tensors(tag)]
        for tag in events.Tags()["tensors"]
    }
    assert logged == {"loss": [(1, 0.5), (2, 0.25)], "val_ws_psnr": [(2, 30)], "loss_style": [(1, 2), (2, 1)]}
