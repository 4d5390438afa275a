import io
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from sr360.data.fingerprint import fingerprint, similar_pairs
from sr360.data.prepare.split import Candidate, assign
from sr360.images import read_image
from support import ALBUM, TINY, jpeg, make_dataset, make_method, save, scene, scores


def test_real_scenes_raise_no_false_alarm_and_are_known_in_disguise(shared):
    random, originals, disguised = np.random.default_rng(0), [], []
    for path in sorted(shared.glob("panoramas/*/*.jpg")):
        picture = read_image(path)
        originals.append(fingerprint(picture))
        turned = np.roll(picture, random.integers(2048), axis=1)[:, :: random.choice([1, -1])]
        small = np.asarray(Image.fromarray(turned).resize((600, 300)))
        disguised.append(fingerprint(np.asarray(Image.open(io.BytesIO(jpeg(small, quality=30))))))
    assert len(originals) == 73
    assert not list(similar_pairs(originals))
    assert [(i, j) for i, j, _ in similar_pairs(originals, disguised)] == [(i, i) for i in range(73)]


def test_pairs_are_found_across_blocks_and_blank_images_match_nothing():
    prints = [fingerprint(scene(seed % 290)) for seed in range(300)] + [
        fingerprint(np.zeros((24, 48, 3), np.uint8))
    ] * 2
    assert [(i, j) for i, j, _ in similar_pairs(prints)] == [(i, 290 + i) for i in range(10)]


def test_nearly_blank_images_do_not_match_by_chance():
    pictures = np.full((2, 256, 512, 3), 100, np.uint8)
    for picture, phase in zip(pictures, (0, 1), strict=True):
        picture[120:128] += (20 + 20 * np.sin(np.arange(512) * 2 * np.pi / 64 + phase)).astype(np.uint8)[:, None]
    assert not list(similar_pairs([fingerprint(picture) for picture in pictures]))


@pytest.mark.parametrize("split", ["train", "val"])
def test_a_split_with_a_test_scene_elsewhere_is_refused_naming_the_pair(harness, split):
    make_dataset()
    save(f"data/{split}/copy.jpg", np.roll(scene(5, 64), 17, axis=1))
    printed = harness("train --methods edsr --runtime local --dataset data", status=2)
    assert f"{Path('data/test/scene5.png')} and {Path('data', split, 'copy.jpg')} show the same scene" in printed


def test_shipped_weights_are_refused_on_a_scene_that_trained_them(harness, shared):
    Path("data").mkdir()
    Path("data/webp-8k.webp").symlink_to(shared / "panoramas-wild/webp-8k.webp")
    printed = harness("run --methods all --runtime local --dataset data", status=2)
    assert "webp-8k.webp shows 'brown-photo-studio', a training image of srcnn" in printed


@given(
    images=st.lists(
        st.tuples(st.integers(0, 30), st.sampled_from([None, None, None, "train", "val", "test"]), st.booleans()),
        max_size=60,
    ),
    sizes=st.fixed_dictionaries({split: st.integers(0, 20) for split in ("train", "val", "test")}),
    seed=st.integers(0, 9),
    random=st.randoms(),
)
def test_a_split_is_free_of_leaks_and_independent_of_order(images, sizes, seed, random):
    candidates = [Candidate(f"hash{index}", *image) for index, image in enumerate(images)]
    splits = dict(zip(candidates, assign(candidates, sizes, seed), strict=True))
    kept = {image: split for image, split in splits.items() if split}
    assert len({(image.scene, split) for image, split in kept.items()}) == len({image.scene for image in kept})
    assert all(image.split in (None, split) for image, split in kept.items())
    assert all(splits[image] == "test" for image in candidates if image.split == "test")
    assert all(split == "train" for image, split in kept.items() if image.train_only and not image.split)
    official = Counter(split for image, split in kept.items() if image.split)
    assert all(count <= max(sizes[split], official[split]) for split, count in Counter(kept.values()).items())
    random.shuffle(candidates)
    assert dict(zip(candidates, assign(candidates, sizes, seed), strict=True)) == splits


def test_the_seed_changes_the_split_and_sizes_are_met():
    candidates = [Candidate(f"hash{index}", index // 2 if index < 20 else index, None) for index in range(100)]
    first, second = (assign(candidates, {"train": 41, "val": 7, "test": 9}, seed) for seed in (0, 1))
    assert first != second
    assert Counter(first) == Counter(second) == {"train": 41, "val": 7, "test": 9, None: 43}


def test_a_scene_that_repeats_among_the_test_images_is_refused_by_name(harness):
    make_dataset()
    save("data/test/turned.jpg", np.roll(scene(5), 17, axis=1))
    printed = harness("run --methods bicubic --runtime local --dataset data", status=2)
    assert f"{Path('data/test/scene5.png')} and {Path('data/test/turned.jpg')} show the same scene" in printed


def test_a_named_dataset_leaves_a_repeated_test_scene_out_and_says_so(harness):
    Path("datasets/album").mkdir(parents=True)
    Path("datasets/album/dataset.toml").write_text(
        ALBUM.replace('source = "album"', 'source = "album", split = "test"')
    )
    for name, seed in (("a", 0), ("b", 1), ("c", 0)):
        save(f"pictures/{name}.png", scene(seed))
    harness("run --methods bicubic --runtime local --dataset album --source album=pictures --out out")
    assert scores()["image"].tolist() == ["a", "b"]
    assert "Left out" in Path("out/tables/summary.md").read_text(encoding="utf-8")


def test_validation_images_are_scored_only_as_such(harness):
    make_dataset()
    run = f"run --runtime local --out out --methods {make_method('tiny', TINY)} --dataset"
    harness("train --runtime local --dataset data --steps 1 --methods ./tiny")
    assert "shows 'scene3', a validation image of tiny" in harness(run, "data/val", status=2)
    assert "data, 1 validation image" in harness(run, "data", "--split", "val")


def test_foreign_weights_among_the_built_in_ones_do_not_stop_a_split(harness, monkeypatch):
    Path("built-in/net/weights").mkdir(parents=True)
    safetensors.numpy.save_file({"a": np.zeros(1)}, "built-in/net/weights/lite-x4.safetensors")
    monkeypatch.setattr("sr360.data.prepare.choosing.builtin_folder", lambda kind: Path("built-in"))
    Path("datasets/album").mkdir(parents=True)
    Path("datasets/album/dataset.toml").write_text(f"keep_seen_in_train = true{ALBUM}")
    for seed in range(4):
        save(f"pictures/{seed}.png", scene(seed))
    assert "train: 2 images" in harness("data prepare album --source album=pictures")
