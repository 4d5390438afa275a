from typing import Annotated

import typer

from sr360.console import printable, say, terminal

app = typer.Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def show(context: typer.Context) -> None:
    """Show what the store holds, or prune it."""
    if context.invoked_subcommand:
        return
    from rich.filesize import decimal

    from sr360.plugins.discovery import known_methods
    from sr360.store import Store
    from sr360.study.weights.trainings import stored_trainings
    from sr360.tools.cache import KEPT, REMADE, describe_training, size_of

    store, console, methods = Store.default(), terminal(), known_methods()
    console.print(printable(f"The store is {store.root}"), soft_wrap=True)
    groups = {
        "`harness cache prune` removes": [(kind, store.root / kind, text) for kind, text in REMADE.items()],
        "It keeps": [(kind, store.root / kind, text) for kind, text in KEPT.items()],
        "`harness cache prune --trained NAME` removes": [
            (name, each.folder, describe_training(each, methods)) for name, each in stored_trainings(store).items()
        ],
    }
    for heading, rows in groups.items():
        if present := [row for row in rows if row[1].exists()]:
            console.print(f"\n{heading}:", style="bold")
        for name, path, text in present:
            console.print(printable(f"{decimal(size_of(path)):>10}  {name:13} {text}".rstrip()), soft_wrap=True)


@app.command()
def prune(
    trained: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Remove this training instead, or all of a method or preset. Repeatable."),
    ] = None,
) -> None:
    """Remove what can be made again. Weights and downloads stay."""
    from rich.filesize import decimal

    from sr360.store import Store
    from sr360.tools import cache

    say(f"Freed {decimal(cache.prune(Store.default(), trained or []))}.")
