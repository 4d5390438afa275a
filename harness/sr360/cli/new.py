from enum import StrEnum
from typing import Annotated

import typer

from sr360.console import say


class Kind(StrEnum):
    TORCH = "torch"
    COMMAND = "command"


def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Such as my_net.")],
    kind: Annotated[Kind, typer.Option(help="A torch module, or any command with its own Dockerfile.")] = Kind.TORCH,
) -> None:
    """Write a working method to ./methods/NAME."""
    from sr360.plugins.scaffold import new_method

    folder = new_method(name, kind)
    training = f"  harness train --methods {name} --steps 300\n" if kind == Kind.TORCH else ""
    say(f"Wrote {folder}. Next:\n  harness check {name}\n{training}  harness run --methods bicubic,{name}")
