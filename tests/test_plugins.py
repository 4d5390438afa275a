"""Finding, declaring, scaffolding and checking methods."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from sr360.errors import InputError
from sr360.plugins.code import method_digest
from sr360.plugins.discovery import known_methods, read_method
from sr360.study.flags import rows_from
from support import TINY, make_dataset, make_method, returning, save, scene, summary

GUIDE = Path(__file__).parents[1] / "docs" / "plugins.md"


def follow_guide(heading):
    section = GUIDE.read_text(encoding="utf-8").split(f"## {heading}\n")[1].split("\n## ")[0]
    script = "".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    ended = subprocess.run(["sh", "-ec", script], env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    (folder,) = Path("results").iterdir()
    return summary(folder)


def test_the_guide_puts_a_new_trained_method_into_the_table():
    rows = follow_guide("A torch method")
    assert rows.loc["my_net", "ws_psnr"] > rows.loc["bicubic", "ws_psnr"] + 0.1


def test_the_guide_wraps_a_command(engine):
    rows = follow_guide("Any command")
    assert rows.loc["my_repo", "timing"] == "wall"
    assert rows.loc["my_repo", "ws_psnr"] > rows.loc["bicubic", "ws_psnr"]


def test_methods_are_found_in_the_working_folder_and_by_entry_point_without_importing_torch():
    make_method("local_net", parent="methods")
    make_method("installed_net", parent="site/their_package")
    Path("site/their_package/__init__.py").write_text("import torch")
    Path("site/theirs-1.dist-info").mkdir()
    Path("site/theirs-1.dist-info/METADATA").write_text("Name: theirs\nVersion: 1\n")
    Path("site/theirs-1.dist-info/entry_points.txt").write_text("[sr360.methods]\nnet = their_package.installed_net\n")
    command = [sys.executable, "-X", "importtime", "-m", "sr360", "methods"]
    ended = subprocess.run(
        command,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(["site", *sys.path])},
        capture_output=True,
        text=True,
        check=True,
    )
    assert all(name in ended.stdout for name in ("oda_srn", "local_net", "installed_net"))
    assert not re.search(r"\| +(torch|numba|pandas)\b", ended.stderr)


def test_a_local_method_may_replace_a_built_in_but_two_of_a_name_clash():
    make_method("edsr", parent="methods")
    assert known_methods()["edsr"].folder == Path("methods/edsr").resolve()
    with pytest.raises(InputError, match="both named 'edsr'"):
        rows_from(["all", make_method("edsr")], "lite")


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("lable = 'x'", "unknown key 'lable'"),
        ("[presets.lite]\nsetings = {}", "unknown key 'presets.lite.setings'"),
        ("[presets.lite.training]\nlr = 1", "unknown key 'presets.lite.training.lr'"),
        ("[presets.lite.training]\nbatch = 0", "batch must be above 0"),
        ("scales = 4", "'scales': Input should be a valid list"),
        ("label = “x”", "line 2"),
    ],
)
def test_a_mistake_in_method_toml_names_the_key(toml, message):
    with pytest.raises(InputError, match=message):
        read_method(Path(make_method("net", toml=toml)))


def test_method_toml_reads_as_windows_editors_save_it():
    folder = Path(make_method("net"))
    text = 'name = "net"\r\nlabel = "Réseau"\r\n'
    (folder / "method.toml").write_bytes(text.encode("utf-8-sig"))
    assert read_method(folder).label == "Réseau"
    for encoding in ("utf-16", "cp1252"):
        (folder / "method.toml").write_bytes(text.encode(encoding))
        with pytest.raises(InputError, match="Save it as UTF-8"):
            read_method(folder)


def test_a_methods_files_are_all_but_its_weights_caches_and_environments():
    folder = Path(make_method("net"))
    before = method_digest(read_method(folder))
    for name in ("weights/lite-x4.safetensors", ".git/HEAD", "venv/pyvenv.cfg", "__pycache__/model.pyc"):
        (folder / name).parent.mkdir()
        (folder / name).touch()
    assert method_digest(read_method(folder)) == before
    (folder / "weights/theirs.pth").touch()
    assert method_digest(read_method(folder)) != before


def test_references_inside_a_method_folder_or_linked_from_it_are_refused(harness):
    save("net/data/a.png", scene(0))
    Path(make_method("linked"), "data").symlink_to("../net/data")
    for method in (make_method("net"), "./linked"):
        assert "Move them out" in harness("run --runtime local --dataset net/data --methods", method, status=2)


@pytest.mark.parametrize(
    ("output", "advice"),
    [
        ("large * 255", "Return values in 0–1, not 0–255"),
        ("large * 2 - 1", "look like −1 to 1"),
        ("large.flip(1)", "RGB, not BGR"),
        ("large + ord(os.urandom(1)) / 5000 * torch.rand_like(large)", "Keep no state between calls"),
        ("large.log().sqrt()", "NaN"),
        ("large[:, :1]", "has shape (1, 1, 256, 512), not (1, 3, 256, 512)"),
        ("large[:, :, : image.shape[2] // 8 * 32]", "On a 50×25 input (pad it"),
    ],
)
def test_check_says_what_to_fix(harness, output, advice):
    assert advice in harness("check", make_method("net", returning(output)), status=1)


def test_check_passes_shipped_weights_and_names_a_missing_tensor(harness):
    assert "failed" not in harness("check edsr")
    make_dataset()
    harness("train --runtime local --dataset data --steps 1 --out . --methods", make_method("tiny", TINY))
    make_method("tiny", TINY.replace("self.scale = scale", "self.scale, self.extra = scale, nn.PReLU()"))
    assert "Missing: extra.weight." in harness("check ./tiny", status=1)


@pytest.mark.parametrize("name", ["edsr", "all", "../escape", "My Net"])
def test_new_refuses_names_that_are_taken_or_unusable(harness, name):
    assert name in harness("new", name, status=2)
    assert not Path("methods").exists()


def test_doctor_reports_on_every_part(engine, harness, monkeypatch):
    make_method("untaught", parent="methods")
    printed = harness("doctor")
    assert all(
        re.search(rf"(?m)^(ok|note) +{part}", printed) for part in ("Docker", "Wheelhouse", "GPU", "Store", "edsr")
    )
    assert "harness train --methods untaught --preset lite" in printed
    Path("file").touch()
    monkeypatch.setenv("SR360_HOME", "file/store")
    assert "Set SR360_HOME" in harness("doctor", status=1)
