"""A weights file with what is known of its origin, and the check that it has not seen the test images."""

import json
import shutil
import uuid
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from sr360.data.leaks import seen_among
from sr360.data.panorama import Panorama
from sr360.errors import refuse_all
from sr360.files import digest, file_sha256
from sr360.plugins.code import source_digest
from sr360.plugins.protocol import Protocol
from sr360.recipe import Recipe
from sr360.results.budget import Budget
from sr360.worker.weights import read_record

Record = dict[str, Any]
ROLES = ("train", "val")
# How the method of today compares with the one that was trained.
Standing = Literal["same", "other start", "other network"]
STANDINGS = {
    "other start": "trained with another loss or start than the method has now",
    "other network": "the network has changed since they were trained",
}


def recipe_of(record: Record) -> Record:
    """As JSON holds it, with the steps that were taken. A key that a record lacks had its default in 0.1.0."""
    recipe: Record = json.loads(json.dumps(asdict(Recipe(decoupled_decay=False)) | record["recipe"]))
    usual = Recipe(optimiser=recipe["optimiser"]).decouples
    if not recipe["weight_decay"] or recipe["decoupled_decay"] == usual:
        recipe["decoupled_decay"] = None
    return recipe | {"steps": record["steps"]}


def recipe_changes(record: Record, recipe: Recipe) -> Record:
    """The keys in which a training departed from a recipe. Its budget is left out."""
    made, usual = recipe_of(record), recipe_of({"recipe": asdict(recipe), "steps": 0})
    return {key: made[key] for key in usual if made[key] != usual[key] and key not in ("steps", "epochs")}


def images_digest(record: Record, role: str = "train") -> str:
    return digest(sorted(image["sha256"] for image in record.get(role, [])))


def seen_images(record: Record, role: str) -> list[dict[str, str]]:
    """Its own `train` or `val` images, and those of the weights that it started from."""
    return [*record.get(role, []), *record.get("inherited", {}).get(role, [])]


def _stage(stage: Record) -> str:
    """Of those that came before a training."""
    if stage["checked"]:
        return Budget(**stage).as_earlier()
    data = f"trained on {stage['dataset']}" if "dataset" in stage else "whose training data is unknown"
    return f"after {stage['origin']}, {data}, not checked for test images"


def earlier_stages(record: Record) -> list[str]:
    return [_stage(stage) for stage in record.get("init", [])]


def _departures(record: Record, usual: Recipe) -> str:
    changes = recipe_changes(record, usual)
    changes |= {"processes": record["processes"]} if record.get("processes", 1) > 1 else {}
    return ", ".join(f"{key}={json.dumps(value)}" for key, value in changes.items())


def other_inputs(record: Record, protocol: Protocol) -> str:
    """Empty unless weights are known to be for other inputs than the protocol's."""
    if record.get("degradation", protocol.degradation) != protocol.degradation:
        return f"made for {record['degradation']} inputs, not this run's"
    edited = "degrading" in record and record["degrading"] != source_digest(protocol.folder)
    return f"the code that makes {protocol.name} inputs has changed since they were trained" * edited


@dataclass(frozen=True)
class Weights:
    path: Path
    origin: str
    record: Record
    training: str = ""  # its name in the store
    copy: Path | None = None  # what jobs read
    sha256: str = ""  # of the copy
    entry: str | None = None
    other_entries: Sequence[str] = ()
    architecture: str = ""  # if they decide it
    evidence: Record | None = None  # to which a job holds the network
    standing: Standing = "same"
    validated_on: int = 0  # how many of the run's images chose these weights among those of their training

    @classmethod
    def read(cls, path: Path, origin: str, training: str = "") -> "Weights":
        record = read_record(path)
        return cls(path.absolute(), origin, record, training, evidence=record.get("evidence"))

    @property
    def is_ours(self) -> bool:
        """Whether sr360 trained them."""
        return "recipe" in self.record

    def pinned(self, scratch: Path) -> "Weights":
        """With a copy that nothing else can replace, so that the hash, the record and the tensors are of one file."""
        if self.copy:
            return self
        copy = scratch / uuid.uuid4().hex / self.path.name
        copy.parent.mkdir()
        shutil.copyfile(self.path, copy)
        record = read_record(copy) if self.is_ours else self.record
        return replace(self, copy=copy, sha256=file_sha256(copy), record=record, evidence=record.get("evidence"))

    def describe(self, usual: Recipe, protocol: Protocol, seeds: Sequence[int] = ()) -> str:
        """`usual` is the preset's recipe, and `seeds` are those of all the trainings in its row."""
        record, parts = self.record, [self.origin, self.architecture]
        if self.entry:
            parts.append(f"entry {self.entry}" + f", not {' or '.join(self.other_entries)}" * bool(self.other_entries))
        if self.is_ours:
            seed = f"seeds {', '.join(map(str, seeds))}" if len(seeds) > 1 else f"seed {record['seed']}"
            parts += [f"{Budget(**record)}, {seed}", _departures(record, usual)]
            parts += earlier_stages(record)
        elif "dataset" in record:
            parts.append(f"trained on {record['dataset']}, not checked for test images")
        else:
            parts.append("training data unknown")
        parts.append(other_inputs(record, protocol))
        if record.get("adopted"):
            parts.append("resumed after its code had changed")
        if self.validated_on:
            parts.append(f"{self.validated_on} of these images were in their validation set")
        return "; ".join(filter(None, [*parts, STANDINGS.get(self.standing)]))

    def summary(self) -> Record:
        """What run.json says of them."""
        bulky = ("train", "val", "inherited", "settings", "evidence", "start", "names")
        told = {key: value for key, value in self.record.items() if key not in bulky}
        if "train" in self.record:
            told |= {"train_digest": images_digest(self.record), "train_count": len(self.record["train"])}
        return told | {"origin": self.origin, "sha256": self.sha256, "entry": self.entry, "standing": self.standing}


def checked_for_leaks(
    chosen: Sequence[tuple[str, Weights | None]], images: list[Panorama], *, allow_validation: bool
) -> list[Weights | None]:
    """Refuses weights that have seen one of the images. Where it is allowed, marks those validated on one."""
    seen: dict[str, dict[str, None]] = {}
    checked = []
    for method, weights in chosen:
        if weights:
            trained, validated = (list(seen_among(seen_images(weights.record, role), images)) for role in ROLES)
            for role, pairs in (("training", trained), ("validation", [] if allow_validation else validated)):
                for image, name in pairs:
                    seen.setdefault(f"{image.path} shows '{name}', a {role} image of", {})[method] = None
            weights = replace(weights, validated_on=len({image.name for image, _ in validated}))
        checked.append(weights)
    refuse_all(
        "Weights must not be tested on scenes that trained or chose them. Remove these test images, or use other "
        "weights. `--split val` scores a dataset's validation images as such.",
        (f"{pair} {', '.join(methods)}." for pair, methods in seen.items()),
    )
    return checked
