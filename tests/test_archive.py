"""`harness pack`, and `verify` on what it writes."""

import shutil
import zipfile
from pathlib import Path

import pytest

from support import TINY, edit, make_dataset, make_method

pytestmark = pytest.mark.usefixtures("without_figures")

STUDY = """
train = "data"
test = "data"
seeds = 2
rows = [
    { method = "srcnn", weights = "shipped" },
    { method = "./tiny", set = { training.steps = 2 } },
    { method = "./tiny", name = "aside", group = "more", split = "val", seeds = 1, set = { training.steps = 3 } },
]
"""


@pytest.fixture
def finished(harness, tmp_path):
    make_dataset()
    make_method("tiny", f"{TINY}\n    open({str(tmp_path / 'ran')!r}, 'w').close()\n")
    Path("study.toml").write_text(STUDY)
    harness("study study.toml --runtime local --out out")


def rewritten(source, target, changes):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name, content in ({name: old.read(name) for name in old.namelist()} | changes).items():
            if content is not None:
                new.writestr(name, content)
    return target


def test_an_archive_repeats_every_row_and_seed_elsewhere_but_only_if_trusted(harness, finished, monkeypatch, tmp_path):
    harness("pack out")
    assert "--overwrite" in harness("pack out", status=2)
    with zipfile.ZipFile("out.zip") as archive:
        names, table = archive.namelist(), archive.read("results/scores.csv").decode()
        assert archive.read("study.toml").decode() == STUDY
    weights = [name for name in names if name.startswith("weights/")]
    assert len(weights) == 3
    assert {"methods/tiny/model.py", "results/studies/more/scores.csv"} <= set(names)
    assert not [name for name in names if name.endswith(".png")]

    shutil.rmtree("tiny")
    Path("data").rename("theirs")
    Path("ran").unlink()
    monkeypatch.setenv("SR360_HOME", str(tmp_path / "empty"))
    verify = "verify --runtime local --dataset theirs"
    assert "--trust" in harness(verify, "out.zip", status=2)
    assert not Path("ran").exists()
    assert "The results hold." in harness(verify, "out.zip", "--trust")
    assert Path("ran").exists()

    *rest, last = table.splitlines()
    cells = last.split(",")
    cells[3] = str(float(cells[3]) + 0.1)
    forged = rewritten("out.zip", "forged.zip", {"results/scores.csv": "\n".join([*rest, ",".join(cells)])})
    assert "The results differ." in harness(verify, forged, "--trust", status=1)
    partial = rewritten("out.zip", "partial.zip", {weights[1]: None})
    assert "could not be checked" in harness(verify, partial, "--trust", status=1)
    harness(verify, rewritten("out.zip", "hostile.zip", {"../../../../escaped": "x"}), status=2)
    assert not list(tmp_path.parent.rglob("escaped"))


def test_only_the_code_that_ran_is_packed(harness, finished):
    Path("tiny").rename("moved")
    assert "--method" in harness("pack out", status=2)
    harness("pack out --method moved --out moved.zip")
    edit("moved/model.py", "Dropout(0.1)", "Dropout(0.2)")
    assert "has changed since the run" in harness("pack out --method moved", status=2)
    assert not Path("out.zip").exists()
