"""The flags that several commands share, and the study that they describe."""

import os
import tomllib
from enum import StrEnum
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from sr360.arguments import SCALES, SCALES_TEXT, readings
from sr360.errors import InputError

if TYPE_CHECKING:
    from sr360.report.figures.crops import Framing
    from sr360.study.context import Context
    from sr360.study.spec import Study

CONFIG = Path("harness.toml")


class DeviceName(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"
    MPS = "mps"


class PrecisionName(StrEnum):
    FLOAT32 = "float32"
    FLOAT16 = "float16"
    BFLOAT16 = "bfloat16"


class SplitName(StrEnum):
    TEST = "test"
    VAL = "val"


class RuntimeName(StrEnum):
    AUTO = "auto"
    LOCAL = "local"
    DOCKER = "docker"
    APPTAINER = "apptainer"
    RAY = "ray"
    RAY_DOCKER = "ray+docker"


Methods = Annotated[
    str, typer.Option(metavar="LIST", help="Names, folders, checkpoints or 'all'. NAME:PRESET sets one's size.")
]
Scale = Annotated[str, typer.Option(metavar="LIST", help="How much to enlarge, such as 4 or 4,8.")]
Dataset = Annotated[str, typer.Option(metavar="LIST", help="Datasets' names, or folders of panoramas.")]
Preset = Annotated[
    str, typer.Option(metavar="NAME", help="The size: 'lite' ships with weights, 'paper' is as published.")
]
Protocol = Annotated[
    str, typer.Option(metavar="NAME", help="How inputs are made and outputs are scored: a name or a folder.")
]
Metrics = Annotated[
    str | None, typer.Option(metavar="LIST", help="The scores to show, as names or folders, such as ws_psnr,lpips.")
]
Runtime = Annotated[RuntimeName, typer.Option(help="'auto' is Docker, else Apptainer, else local, as the demo is.")]
Device = Annotated[DeviceName, typer.Option(help="'auto' takes a GPU if there is one.")]
Precision = Annotated[PrecisionName, typer.Option(help="16 bits run the networks with autocast, compiled.")]
Weights = Annotated[
    list[str] | None,
    typer.Option(metavar="METHOD=SOURCE", help="released, shipped, a training's name, a FILE, or FILE:ENTRY."),
]
Strips = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=COLUMNS", help="Run a network that is too large on strips of 64 input columns or more."),
]
Seed = Annotated[int | None, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Take the training with this seed.")]
Fresh = Annotated[bool, typer.Option("--fresh", help="Compute it all again, whatever the store holds.")]
Sources = Annotated[
    list[str] | None,
    typer.Option("--source", metavar="NAME=PATH", help="Your own copy of an archive, or its folder. Remembered."),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A setting, such as segments=3 or training.batch=8. Repeatable."),
]
Timeout = Annotated[
    float | None, typer.Option(min=1, metavar="SECONDS", help="How long one image or step may take. By default 1200.")
]
Memory = Annotated[
    float | None, typer.Option(min=0.01, metavar="GIB", help="A container's limit. By default 90% of all.")
]
Limit = Annotated[int | None, typer.Option(min=1, metavar="N", help="Use only the first N test images.")]
Steps = Annotated[int | None, typer.Option(min=1, metavar="N", help="In place of the preset's training budget.")]
Image = Annotated[str | None, typer.Option(metavar="NAME", help="The test image that the comparison figures show.")]
Crops = Annotated[
    list[str] | None,
    typer.Option(metavar="ZONE=LON,LAT", help="Where the central, view or polar crop lies, in degrees. Repeatable."),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="List the jobs, with their time and disk.")]
Retime = Annotated[bool, typer.Option("--retime", help="Measure the costs again, though they are stored.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Where to write. By default a new folder in ./results.")]


class Command(TyperCommand):
    """Refuses a flag that takes one value and is given two, of which the first would be dropped."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words = [part for word in args for part in (word.split("=", 1) if word.startswith("--") else [word])]
        for option in self.params:
            values = list(dict.fromkeys(value for flag, value in pairwise(words) if flag in option.opts))
            if len(values) > 1 and not (option.multiple or getattr(option, "is_flag", True)):
                advice = f"Write {option.opts[0]} {','.join(values)}." if option.metavar == "LIST" else "It takes one."
                raise InputError(f"{option.opts[0]} is given more than one value. {advice}")
        return super().parse_args(ctx, args)


def read_defaults() -> dict[str, str]:
    """harness.toml in the working folder replaces the defaults of the flags."""
    if not CONFIG.exists():
        return {}
    from sr360.plugins.folders import Strict, read_toml

    class Defaults(Strict):
        methods: str | list[str] | None = None
        scale: int | str | list[int] | None = None
        dataset: str | list[str] | None = None
        preset: str | None = None
        protocol: str | None = None
        metrics: str | list[str] | None = None
        runtime: str | None = None
        device: str | None = None
        timeout: float | None = None
        memory_gb: float | None = None

    chosen = read_toml(Defaults, CONFIG).model_dump(exclude_none=True)
    return {key: ",".join(map(str, value)) if isinstance(value, list) else str(value) for key, value in chosen.items()}


def split_list(text: str, flag: str) -> list[str]:
    items = list(dict.fromkeys(item.strip() for item in text.split(",") if item.strip()))
    if not items:
        raise InputError(f"{flag} is empty.")
    return items


def parse_scales(text: str) -> list[int]:
    numbers = [item.lower().strip("x×") for item in split_list(text, "--scale")]
    if not all(number.isdecimal() and int(number) in SCALES for number in numbers):
        raise InputError(f"--scale takes whole numbers {SCALES_TEXT}, such as 4 or 4,8, not '{text}'.")
    return list(dict.fromkeys(map(int, numbers)))


def parse_pairs(texts: list[str] | None, flag: str, *, joining: bool = False) -> dict[str, str]:
    """Both `--flag a=1 --flag b=2` and `--flag a=1,b=2`. A comma in braces, or before no KEY=, is the value's."""
    pairs: dict[str, str] = {}
    for text in texts or []:
        key = None
        for piece in text.split(","):
            if "=" in piece and not (key and pairs[key].count("{") > pairs[key].count("}")):
                key, _, value = piece.partition("=")
                key = key.strip()
                if key in pairs and not joining:
                    raise InputError(f"{flag} names '{key}' twice.")
                pairs[key] = f"{pairs[key]},{value}" if key in pairs else value
            elif key is None:
                raise InputError(f"{flag} takes NAME=VALUE, not '{text}'.")
            else:
                pairs[key] += f",{piece}"
    return pairs


def _paths(text: str, flag: str) -> list[str]:
    """A comma in the name of a file or folder that exists is no separator."""
    names = (Path(name).expanduser() for name in readings(text) if name)
    return [text] if any(map(os.path.exists, names)) else split_list(text, flag)  # Path.exists raises on a long list


def parse_datasets(text: str | None) -> list[str]:
    return [] if text is None else _paths(text, "--dataset")


def parse_metrics(text: str | None) -> list[str]:
    from sr360.plugins.metric import find_metrics

    if text is None:
        return []
    find_metrics(names := split_list(text, "--metrics"))
    return names


def parse_weights(texts: list[str] | None) -> dict[str, list[str]]:
    return {key: _paths(value, "--weights") for key, value in parse_pairs(texts, "--weights", joining=True).items()}


def framing(image: str | None, crops: list[str] | None) -> "Framing":
    from sr360.report.figures.crops import Framing

    return Framing.parse(image, parse_pairs(crops, "--crop"))


def _typed(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text.lower() if text in ('True', 'False') else text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def _setting(key: str, text: str) -> Any:
    """A recipe's list needs neither brackets nor quotes, which a shell would take away."""
    from sr360.recipe import RECIPE_LISTS

    if key not in RECIPE_LISTS:
        return _typed(text)
    return [_typed(item.strip()) for item in text.strip("[] ").split(",") if item.strip()]


def study_from(context: typer.Context, **implied: Any) -> "Study":
    """Reads whichever of the shared flags the command has."""
    from sr360.plugins.protocol import find_protocol
    from sr360.study.expanding import methods_of
    from sr360.study.flags import rows_from, with_strips, with_weights
    from sr360.study.spec import Study

    flags = context.params | implied
    settings = {key: _setting(key, value) for key, value in parse_pairs(flags.get("settings"), "--set").items()}
    recipe = {"training.steps": flags.get("steps"), "training.precision": flags.get("training_precision")}
    for key, value in recipe.items():
        if value and settings.setdefault(key, value) != value:
            raise InputError(f"--set {key} contradicts --{key.partition('.')[2]}. Give one of them.")
    rows = rows_from(split_list(flags["methods"], "--methods"), flags["preset"], settings)
    rows = with_strips(rows, parse_pairs(flags.get("strips"), "--strips"))
    study = Study(
        rows=with_weights(rows, parse_weights(flags.get("weights"))),
        test=parse_datasets(flags.get("dataset")),
        trained_on=parse_datasets(flags.get("train_dataset")),
        split=flags.get("split", "test"),
        scales=parse_scales(flags["scale"]),
        protocol=find_protocol(flags.get("protocol", "paper")).argument,
        metrics=parse_metrics(flags.get("metrics")),
        preset=flags["preset"],
        precision=flags.get("precision", "float32"),
        limit=flags.get("limit"),
    )
    methods = methods_of(study)
    learning = [row for row in study.rows if methods[row.method].learns]
    if study.trained_on and all(row.weights for row in learning):
        raise InputError("--train-dataset would do nothing: none of these rows looks for a training.")
    if (seed := flags.get("seed")) is None:
        return study
    if not learning:
        raise InputError("--seed would do nothing: none of these methods has anything to train.")
    return study.model_copy(update={"rows": [row.model_copy(update={"seeds": [seed]}) for row in study.rows]})


def context_for(context: typer.Context, study: "Study", **implied: Any) -> "Context":
    """It lasts until the command ends."""
    from sr360.store import Store
    from sr360.study.context import open_context
    from sr360.study.expanding import methods_of

    flags = context.params | implied
    opening = open_context(
        Store.default(fresh=flags.get("fresh", False)),
        list(methods_of(study).values()),
        study.datasets,
        flags["runtime"],
        flags["device"],
        {name: flags[name] for name in ("timeout", "memory_gb") if flags.get(name)},
        command=context.obj,
        sources=parse_pairs(flags.get("source"), "--source"),
        retime=flags.get("retime", False),
    )
    place, origin = context.with_resource(opening), context.get_parameter_source("memory_gb")
    if origin and origin.name == "COMMANDLINE" and place.runtime.name in ("local", "ray"):
        raise InputError(
            f"--memory-gb limits containers, not the {place.runtime.name} runtime. Pass --runtime docker or apptainer."
        )
    return place


def at_own_scales(context: typer.Context, study: "Study", place: "Context") -> "Study":
    """A checkpoint's scale takes the place of the default one."""
    from sr360.study import checkpoint_scales

    origin, typed = context.get_parameter_source("scale"), context.params.get("methods") or context.params["method"]
    if not origin or origin.name != "DEFAULT":
        return study
    return checkpoint_scales.at_own_scales(study, place, split_list(typed, "--methods"))
