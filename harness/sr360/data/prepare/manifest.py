"""The list of a prepared dataset: each image's source, hash and split. The same data gives the same bytes."""

from collections import Counter
from pathlib import Path

from sr360.errors import InputError
from sr360.files import read_json, write_json
from sr360.plugins.dataset import Split
from sr360.plugins.folders import Strict, validated

FORMAT = 1


class SourceFile(Strict):
    source: str
    path: str
    sha256: str


class Entry(Strict):
    name: str
    part: str
    split: Split | None
    file: SourceFile
    shrink_to: int | None = None
    inputs: dict[int, SourceFile] = {}  # by scale


class Dropped(Strict):
    source: str
    path: str
    reason: str


class Manifest(Strict):
    format: int = FORMAT
    dataset: str
    definition: str  # a hash of what the dataset.toml files say
    sources: dict[str, list[str]]  # the SHA-256 of each source's archives
    images: list[Entry]
    dropped: list[Dropped]

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        fields = read_json(path)
        if isinstance(fields, dict) and isinstance(fields.get("format"), int) and fields["format"] > FORMAT:
            raise InputError(f"{path} has format {fields['format']}, which needs a newer sr360.")
        return validated(cls, fields, path)

    def write(self, path: Path) -> None:
        write_json(path, self.model_dump(mode="json"))

    def composition(self) -> dict[str, dict[str, int]]:
        """By split, how many images each part gave."""
        counts = {
            split: Counter(entry.part for entry in self.images if entry.split == split)
            for split in ("train", "val", "test")
        }
        return {split: dict(parts) for split, parts in counts.items() if parts}
