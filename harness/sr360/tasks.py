"""What a runtime hands the worker, and how the worker answers. Imports no torch."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from sr360.levels import Strictness
from sr360.recipe import Recipe

EVENT_PREFIX = "@sr360 "
Event = dict[str, Any]

# Outputs travel uncompressed. The host encodes them, in as many threads as it has.
OUTPUT_SUFFIX = ".ppm"

# What a training job leaves in its outputs.
BEST_WEIGHTS = "best-so-far.safetensors"
FINAL_WEIGHTS = "weights.safetensors"
CURVES = "curves.csv"
CHECKPOINT = "last.pt"


@dataclass(frozen=True)
class Training:
    recipe: Recipe
    train: list[str]  # names of pairs of arrays in the job's inputs
    val: list[str]
    record: dict[str, Any]  # what the weights say of their origin


@dataclass(frozen=True)
class Trial:
    recipe: Recipe
    width: int  # of an input
    height: int


@dataclass(frozen=True)
class Job:
    method: Path  # the plugin's folder
    settings: dict[str, Any]
    scale: int
    device: str
    weights: Path | None
    inputs: Path
    outputs: Path
    entry: str | None = None  # of the weights file
    evidence: dict[str, Any] | None = None  # of the network that the weights were trained in
    seed: int = 0  # for building the network
    multiple: int = 1  # of an input's sides
    strictness: Strictness = "off"  # about the level of outputs
    upscale: list[str] = field(default_factory=list)  # stems of PNG files in `inputs`
    profile: list[str] = field(default_factory=list)
    precision: str = "float32"
    count_every_input: bool = False
    allow_untrained: bool = False
    seamless: bool = False  # enlarge in strips that wrap around, as the benchmark never does
    feature_blocks: str | None = None
    training: Training | None = None
    trial: Trial | None = None
    start: Trial | None = None  # take the evidence of how a training would begin
    examine: bool = False  # only say whether the weights fit
    evidence_size: tuple[int, int] | None = None  # and take their evidence, at this height and width

    def output(self, name: str) -> Path:
        return self.outputs / f"{name}{OUTPUT_SUFFIX}"

    def to_json(self) -> str:
        return json.dumps(asdict(self), default=Path.as_posix)  # a container reads what Windows wrote

    @classmethod
    def from_json(cls, text: str) -> "Job":
        fields = json.loads(text)
        for name in ("method", "weights", "inputs", "outputs"):
            fields[name] = fields[name] and Path(fields[name])
        for name, kind in (("training", Training), ("trial", Trial), ("start", Trial)):
            if given := fields[name]:
                fields[name] = kind(**given | {"recipe": Recipe(**given["recipe"])})
        return cls(**fields)


def rank_and_size() -> tuple[int, int]:
    """This process's rank, and how many torchrun started."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:  # a cluster may set the other two for its own ends
        return 0, 1
    return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


def emit(kind: str, **details: object) -> None:
    # The first newline ends whatever a method printed without one.
    print(f"\n{EVENT_PREFIX}{json.dumps({'kind': kind, **details})}", flush=True)


def parse_event(line: bytes) -> Event | None:
    """None for a line that a method printed."""
    prefix = EVENT_PREFIX.encode()
    return json.loads(line.removeprefix(prefix)) if line.startswith(prefix) else None
