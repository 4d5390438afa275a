"""The commands that list, write and check methods, and examine the machine."""

from enum import StrEnum
from typing import Annotated

import typer

from sr360 import __version__
from sr360.cli import options
from sr360.cli.output import show_findings
from sr360.console import printable, say, terminal


def methods() -> None:
    """List the methods, with their presets and the weights that they ship."""
    from rich.box import SIMPLE_HEAD
    from rich.table import Table

    from sr360.plugins.discovery import known_methods

    table = Table("Name", "Presets", "Weights", "Method", box=SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.columns[0].no_wrap = True
    for method in known_methods().values():
        shipped = ", ".join(sorted(path.stem for path in method.folder.glob("weights/*.safetensors")))
        about = ": ".join(filter(None, (method.label, method.description)))
        cells = (method.name, ", ".join(method.presets) or "any", shipped or "none", about)
        table.add_row(*map(printable, cells))
    terminal().print(table)


class Kind(StrEnum):
    TORCH = "torch"
    COMMAND = "command"
    STUDY = "study"


def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Such as my_net.")],
    kind: Annotated[Kind, typer.Option(help="A torch module, any command with a Dockerfile, or a study.")] = Kind.TORCH,
) -> None:
    """Write a working method to ./methods/NAME, or a study to NAME.toml."""
    from sr360.plugins.scaffold import new_method, new_study

    if kind == Kind.STUDY:
        say(f"Wrote {(path := new_study(name))}. Next:\n  harness study {path} --dry-run\n  harness study {path}")
        return
    folder = new_method(name, kind)
    training = f"  harness train --methods {name} --steps 300\n" if kind == Kind.TORCH else ""
    say(f"Wrote {folder}. Next:\n  harness check {name}\n{training}  harness run --methods bicubic,{name}")


def check(
    context: typer.Context,
    methods: Annotated[str, typer.Argument(metavar="NAME", help="A method's name or folder.")],
    scale: options.Scale = "4",
    preset: options.Preset = "lite",
    weights: options.Weights = None,
    settings: options.Settings = None,
    seed: options.Seed = None,
    runtime: options.Runtime = options.RuntimeName.AUTO,
    device: options.Device = options.DeviceName.AUTO,
) -> None:
    """Test a method's shape, range, NaNs, loss, determinism and weights."""
    from sr360.study.expanding import expand
    from sr360.tools.check import check as check_methods

    study, passed = options.study_from(context, dataset="demo"), True
    place = options.context_for(context, study, fresh=True)
    for candidate, findings in check_methods(place, expand(study, place.store)):
        passed &= show_findings(f"{candidate.title} ({place.venue})", findings)
    raise typer.Exit(0 if passed else 1)


def doctor() -> None:
    """Explain the state of Docker, the GPU, the store and the weights."""
    from sr360.store import Store
    from sr360.tools.doctor import examine

    raise typer.Exit(0 if show_findings(f"sr360 {__version__}", examine(Store.default())) else 1)
