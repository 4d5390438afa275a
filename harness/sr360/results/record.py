"""The layout of run.json, which may come from someone else."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import ConfigDict, Field, JsonValue, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

FORMAT = 1
Study = Literal["ablation", "segments", "costs"]
_open = with_config(ConfigDict(extra="allow"))


@_open
class _Protocol(TypedDict):
    name: str
    version: int
    summary: str


@_open
class _Image(TypedDict):
    name: str
    sha256: str
    trimmed_to: NotRequired[dict[str, list[int]]]
    inputs: NotRequired[dict[str, str]]  # the hashes of its ready-made inputs, by scale


@_open
class _Dataset(TypedDict):
    name: str
    argument: str
    split: Literal["test", "val"]
    split_size: int
    demonstration: bool
    composition: NotRequired[dict[str, dict[str, int]]]
    images: list[_Image]
    unused_inputs: NotRequired[bool]  # it has low-resolution files, which the protocol did not use
    left_out: NotRequired[dict[str, str]]  # duplicates, each with the scene that it repeats


@_open
class _Entry(TypedDict):
    name: str  # of its rows
    method: str
    argument: str
    preset: str
    scale: Annotated[int, Field(ge=2, le=16)]
    seed: int | None
    settings: dict[str, JsonValue]
    code: str
    weights: dict[str, JsonValue] | None


@_open
class _Paper(TypedDict):
    parts: list[str]
    studies: list[Study]
    preset: str
    budget: str
    full_budget: bool


@_open
class _Machine(TypedDict):
    runtime: str
    device: str
    hardware: dict[str, str]
    cost_sizes: dict[str, list[int]]


class _Framing(TypedDict):
    image: str | None
    crops: dict[str, str]


@_open
class _Record(TypedDict):
    format: int
    command: list[str]
    versions: dict[str, str]
    protocol: _Protocol
    precision: NotRequired[Literal["float32", "float16", "bfloat16"]]
    machine: NotRequired[_Machine]
    dataset: NotRequired[_Dataset]
    methods: list[_Entry]
    outputs: NotRequired[str]  # the folder that `harness score` read
    paper: NotRequired[_Paper]
    framing: NotRequired[_Framing]  # where the user had the comparison figures look
    merged: NotRequired[list[list[str]]]  # the commands of the further runs
    uncompared_inputs: NotRequired[list[str]]  # the scales at which one of them had no hashes of its inputs


def checked_record(record: Any) -> dict[str, Any]:
    if isinstance(record, dict) and isinstance(record.get("format"), int) and record["format"] > FORMAT:
        raise ValueError(f"it has format {record['format']}, which needs a newer sr360")
    try:
        return dict(TypeAdapter(_Record).validate_python(record))
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"run.json, at '{'.'.join(map(str, first['loc']))}': {first['msg']}") from error


def unlike_images(first: dict[str, Any], other: dict[str, Any]) -> list[str]:
    """The names of the images that one of two runs lacks, or has with other content."""
    ours, theirs = (
        {(image["name"], image["sha256"]) for image in record.get("dataset", {}).get("images", [])}
        for record in (first, other)
    )
    return sorted({name for name, _ in ours ^ theirs})


def unlike_inputs(first: dict[str, Any], other: dict[str, Any]) -> list[str]:
    """The names of the images whose ready-made inputs differ, at a scale for which both runs have their hashes."""
    ours, theirs = (
        {
            (image["name"], scale): sha256
            for image in record.get("dataset", {}).get("images", [])
            for scale, sha256 in image.get("inputs", {}).items()
        }
        for record in (first, other)
    )
    return sorted({name for name, scale in ours.keys() & theirs.keys() if ours[name, scale] != theirs[name, scale]})
