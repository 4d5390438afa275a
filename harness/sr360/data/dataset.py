"""A dataset by name or by folder, with its images checked and its splits free of leaks."""

import runpy
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from sr360.data.leaks import same_scenes
from sr360.data.panorama import Panorama, survey
from sr360.errors import InputError, refuse_all, unknown_name
from sr360.images import find_images
from sr360.plugins.code import code_digest
from sr360.plugins.dataset import DatasetPlugin, known_datasets
from sr360.store import Store

SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class Dataset:
    name: str
    splits: dict[str, list[Panorama]]
    demonstration: bool = False

    def images(self, split: str) -> list[Panorama]:
        if not self.splits.get(split):
            raise InputError(
                f"The dataset '{self.name}' has no {split} images. A folder holds its splits in train/, val/ and "
                "test/; one without those is a test set."
            )
        return self.splits[split]


def _split_folders(folder: Path) -> dict[str, Path]:
    found = {path.name.lower(): path for path in folder.iterdir() if path.is_dir() and path.name.lower() in SPLITS}
    return found or {"test": folder}


def read_folder(folder: Path, store: Store) -> dict[str, list[Panorama]]:
    surveys = {split: survey(find_images(path), store) for split, path in _split_folders(folder).items()}
    refuse_all("These files cannot be used:", (text for _, problems in surveys.values() for text in problems.values()))
    splits = {split: panoramas for split, (panoramas, _) in surveys.items()}
    test, others = splits.get("test", []), [*splits.get("train", []), *splits.get("val", [])]
    refuse_all(
        "Test images must not be among the training or validation images. Remove one of each pair:",
        (f"{test[i].path} and {others[j].path} show the same scene." for i, j in same_scenes(test, others)),
    )
    return splits


def _generated(plugin: DatasetPlugin, store: Store) -> Path:
    folder = store.path("datasets", f"{plugin.name}-{code_digest(plugin=plugin.folder)[:12]}")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            with store.scratch() as scratch:
                runpy.run_path(str(plugin.folder / "source.py"))["prepare"](scratch / "dataset")
                (scratch / "dataset").rename(folder)
    return folder


def open_dataset(name_or_folder: str, store: Store) -> Dataset:
    plugins = known_datasets()
    if plugin := plugins.get(name_or_folder):
        return Dataset(plugin.name, read_folder(_generated(plugin, store), store), plugin.demonstration)
    folder = Path(name_or_folder).expanduser()
    if folder.is_dir():
        return Dataset(folder.resolve().name, read_folder(folder, store))
    if folder.name != name_or_folder or folder.exists():
        raise InputError(f"The dataset {folder} is not a folder.")
    raise unknown_name("dataset or folder", name_or_folder, plugins)
