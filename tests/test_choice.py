"""Which weights a command takes, and flags that take effect or are refused."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch

from sr360.images import read_image
from support import TINY, but, make_dataset, make_method, save, scene, scores, summary, weights_text

pytestmark = pytest.mark.usefixtures("without_figures")
TRAIN = "train --runtime local --dataset data --steps 3 --methods"
RUN = "run --runtime local --dataset data --out out --methods"


def test_recipe_flags_and_the_seed_select_among_trainings(harness):
    make_dataset(test=1)
    method, found = make_method("tiny", TINY), []
    choices = ["--set training.learning_rate=0.01", "--set training.learning_rate=0.02", "--seed 1", "--seed 0"]
    for flags in choices:
        harness(f"{TRAIN} {method} {flags}")
    for flags in choices:
        printed = harness(f"{RUN} {method} {flags}")
        found.append((weights_text("tiny").removeprefix("trained here; 3 steps on data, "), scores()["ws_psnr"][0]))
        assert printed.count("  tiny/lite-x4/") == 3
    texts, decibels = zip(*found, strict=True)
    assert texts == ("seed 0; learning_rate=0.01", "seed 0; learning_rate=0.02", "seed 1", "seed 0")
    assert len(set(decibels)) == 4
    harness(RUN, method)
    assert scores()["ws_psnr"][0] == decibels[3]

    listed = re.findall(
        r"(tiny/lite-x4/\w+) +\d{4}-\d\d-\d\d \d\d:\d\d, 3 steps on data, (.*), \d+\.\d\d dB on val", harness("cache")
    )
    names = {text.removeprefix("bicubic inputs, "): name for name, text in listed}
    harness(RUN, method, "--weights", f"tiny={names['seed 0, learning_rate=0.02']}")
    assert scores()["ws_psnr"][0] == decibels[1]
    assert "with seed=0, which" in harness(RUN, method, "--weights", f"tiny={names['seed 1']}", "--seed", 0, status=2)


def test_a_training_that_the_flags_ask_for_is_never_replaced_by_another(harness):
    make_dataset(test=1)
    flags = ["srcnn", "--seed", 5, "--set", "training.steps=1,training.rate_factors={conv1=0.5,conv2=0.25}"]
    harness(RUN, *flags, status=1)
    harness(summary().loc["srcnn", "reason"].partition("harness ")[2], "--runtime", "local")
    harness(RUN, *flags)
    assert weights_text("srcnn") == 'trained here; 1 step on data, seed 5; rate_factors={"conv1": 0.5, "conv2": 0.25}'


def test_your_trainings_serve_on_other_data_and_in_upscale(harness):
    make_dataset(test=1)
    make_dataset("b", train=0, val=0, test=1, first_seed=10)
    make_dataset("c", first_seed=20)
    harness(TRAIN, f"srcnn,{make_method('tiny', TINY)}")
    harness(but(TRAIN, dataset="c"), "./tiny")
    assert "shipped: 1,000 steps" in harness(but(RUN, dataset="b"), "srcnn,./tiny")
    assert set(summary()["weights"]) == {"trained here; 3 steps on data, seed 0"}
    assert "<sup>a</sup>" not in Path("out/tables/summary.md").read_text(encoding="utf-8")
    assert "Weights: trained here" in harness("upscale --runtime local --method srcnn b/test/scene10.png")

    harness(but(RUN, dataset="c"), "srcnn,./tiny", "--weights", "srcnn=shipped")
    assert [text.partition(",")[0] for text in summary()["weights"]] == ["shipped; 1", "trained here; 3 steps on c"]
    assert "| SRCNN<sup>a</sup> |" in Path("out/tables/summary.md").read_text(encoding="utf-8")


def test_a_row_of_shipped_and_further_seeds_states_its_budget_once(harness):
    make_dataset(test=1)
    method = make_method("tiny", TINY)
    harness(TRAIN, method, "--out", ".")
    harness(
        f"paper --runtime local --dataset data --out out --only table2 --scale 4 --steps 3 --seeds 3 --methods {method}"
    )
    assert weights_text("tiny") == "shipped and trained here; 3 steps on data, seeds 0, 1, 2"
    note = 'shipped with sr360 and trained here; 3 steps on dataset "data".'
    assert note in Path("out/tables/table2.md").read_text(encoding="utf-8")


def test_a_row_whose_seeds_had_other_budgets_states_each_and_is_marked_apart(harness):
    make_dataset(test=1)
    harness(TRAIN, f"srcnn,{make_method('tiny', TINY)}", "--out", "short")
    harness(but(TRAIN, steps=5), "./tiny", "--seed", 1, "--out", "long")
    files = ",".join(f"{folder}/tiny/weights/lite-x4.safetensors" for folder in ("short", "long"))
    harness(RUN, "srcnn,./tiny", "--weights", f"tiny={files}")
    table = Path("out/tables/summary.md").read_text(encoding="utf-8")
    assert re.findall(r"^\| \w+<sup>(\w)</sup>", table, re.MULTILINE) == ["a", "b"]
    assert re.findall(r'(\d) steps on dataset "data"', table) == ["3", "3", "5"]


def test_neither_a_short_trial_nor_a_further_seed_displaces_a_training(harness):
    make_dataset(test=1)
    method = make_method("tiny", TINY)
    harness(
        f"paper --runtime local --dataset data --out out --only table2 --scale 4 --steps 9 --seeds 2 --methods {method}"
    )
    assert weights_text("tiny") == "trained here; 9 steps on data, seeds 0, 1"
    first = scores().query("seed == 0")["ws_psnr"].tolist()
    harness(but(TRAIN, steps=2), method)
    assert "2 steps on data" in harness(RUN, method)
    assert (weights_text("tiny"), scores()["ws_psnr"].tolist()) == ("trained here; 9 steps on data, seed 0", first)


GAIN = """
    import torch

    class Net(torch.nn.Upsample):
        def forward(self, image):
            return super().forward(image) * self.gain

    def build(scale):
        net = Net(scale_factor=scale)
        net.gain = torch.nn.Parameter(torch.ones(()))
        return net
"""


def test_a_checkpoints_entry_is_named_and_can_be_chosen(harness):
    make_dataset(test=1)
    plain, averaged = ({"_orig_mod.gain": torch.tensor(gain)} for gain in (0.8, 1.0))
    torch.save({"params": plain, "params_ema": averaged, "epoch": 3}, "net.pth")
    run = f"{RUN} {make_method('net', GAIN)} --weights"
    harness(run, "net=net.pth")
    dim = scores()["ws_psnr"][0]
    assert weights_text("net") == "net.pth; entry params, not params_ema; training data unknown"
    harness(run, "net=net.pth:params_ema")
    assert weights_text("net").startswith("net.pth; entry params_ema, not params")
    assert scores()["ws_psnr"][0] > dim + 1
    assert "The results hold" in harness("verify out --runtime local --method net --weights net=net.pth")
    assert "Its entries: params, params_ema" in harness(run, "net=net.pth:ema", status=1)
    torch.save({"generator": plain, "critic": averaged}, "net.pth")
    assert "Choose one, as in net.pth:generator" in harness(run, "net=net.pth", status=1)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run --dataset data --dataset other", "--dataset is given more than one value"),
        ("run --methods=edsr --methods rcan", "Write --methods edsr,rcan."),
        ("data export data --out a --out b", "--out is given more than one value"),
        ("run --methods bicubic --seed 1", "--seed would do nothing"),
        ("run --methods bicubic --set training.batch=4", "training.batch would do nothing"),
        ("run --methods bicubic --runtime local --memory-gb 1", "--memory-gb limits containers"),
        ("profile --methods edsr --runtime local --set training.batch=4", "profile takes no weights"),
        ("train --methods edsr --steps 5 --set training.steps=6", "contradicts --steps"),
        ("train --methods edsr --steps 5 --set training.epochs=6", "in steps or in epochs"),
        ("train --methods edsr --set training.drop_factor=0.1", "need training.schedule=steps"),
        ("run --runtime local --dataset data --methods ./tool --weights tool=tool/method.toml", "has no {weights}"),
        ("run --runtime local --methods ./tool --set tile=2", "has no {tile}"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(harness, command, message):
    make_dataset()
    make_method("tool", toml='command = ["true"]\nsettings.tile = 1')
    assert message in harness(command, status=2)


def test_a_rate_for_a_layer_that_does_not_exist_is_refused(harness):
    make_dataset()
    assert "names no layer that learns: conv9" in harness(
        TRAIN, "srcnn", "--set", "training.rate_factors={conv9=0.1}", status=1
    )


def test_export_follows_harness_toml(harness):
    make_dataset(test=1)
    harness("data export data --protocol osrt --scale 2 --out typed")
    Path("harness.toml").write_text('protocol = "osrt"\nscale = 2\ndataset = "demo"')
    harness("data export data --out configured")
    np.testing.assert_array_equal(*(read_image(Path(name, "LR/scene4.png")) for name in ("typed", "configured")))


def test_ready_made_inputs_are_said_to_be_unused_and_never_mixed_in_a_merge(harness):
    save("data/HR/a.png", scene(0))
    save("data/LR/X4/a.png", scene(0)[::4, ::4])
    assert "own low-resolution files are not used" in harness(RUN, "bicubic")
    assert "low-resolution" in Path("out/tables/summary.md").read_text(encoding="utf-8")
    assert "not used" not in harness(RUN, "bicubic", "--protocol", "bposr")
    save("data/LR/X4/a.png", scene(0)[1::4, 1::4])
    harness(but(RUN, out="other"), make_method("nearest"), "--protocol", "bposr")
    assert "inputs" in harness("report out other", status=2)
    assert "could not be checked" in harness("verify out --runtime local", status=1)
