from pathlib import Path
from typing import Annotated

import typer

from sr360.cli import options
from sr360.console import printable, say, terminal
from sr360.errors import InputError

app = typer.Typer(help="List, prepare, verify and export datasets.", no_args_is_help=True, rich_markup_mode=None)
Name = Annotated[str, typer.Argument(metavar="NAME", help="As `harness data list` shows it.")]


@app.command("list")
def list_datasets() -> None:
    """List the datasets, with their sources and licences."""
    from sr360.plugins.dataset import Catalogue

    catalogue, console = Catalogue(), terminal()
    for name, plugin in catalogue.datasets.items():
        console.print(printable(f"{name}: {plugin.description}"), style="bold")
        for key, source in catalogue.sources(plugin).items():
            size = f", {source.megabytes / 1e3:.2g} GB" if source.megabytes else ""
            console.print(printable(f"  {key}{size}. {source.licence}"))


@app.command(cls=options.Command)
def prepare(
    context: typer.Context,
    name: Name,
    scale: options.Scale = "4",
    protocol: options.Protocol = "paper",
    source: options.Sources = None,
) -> None:
    """Download, check, split and degrade a dataset. The same command resumes, and repairs damage."""
    from sr360.data.dataset import open_named
    from sr360.data.degrade import make_inputs
    from sr360.data.prepare.named import NamedDataset
    from sr360.metrics.protocols import find_protocol
    from sr360.plugins.dataset import Catalogue
    from sr360.store import Store

    store, scales, chosen = Store.default(), options.parse_scales(scale), find_protocol(protocol)
    context.with_resource(store.scratch())  # keeps `cache prune` away
    named = NamedDataset(name, Catalogue(), store)
    named.repair()
    dataset = open_named(named, options.parse_pairs(source, "--source"))
    for factor in scales:
        make_inputs([image for images in dataset.splits.values() for image in images], factor, chosen, store)
    for split, parts in dataset.composition.items():
        origins = ", ".join(f"{count} {part}" for part, count in parts.items())
        terminal().print(printable(f"{split}: {sum(parts.values())} images ({origins})"))
    say(f"Manifest: {named.manifest_path}")


@app.command()
def verify(name: Name) -> None:
    """Check every file of a prepared dataset against its manifest."""
    from sr360.data.prepare.named import NamedDataset
    from sr360.plugins.dataset import Catalogue
    from sr360.store import Store

    problems = NamedDataset(name, Catalogue(), Store.default()).damage()
    for problem in problems.values():
        say(problem, "red")
    say(f"Repair it with: harness data prepare {name}" if problems else f"Every file of {name} matches its manifest.")
    raise typer.Exit(1 if problems else 0)


@app.command(cls=options.Command)
def export(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME|FOLDER")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    scale: Annotated[str, typer.Option(metavar="N", help="How much they are to be enlarged.")] = "4",
    protocol: options.Protocol = "paper",
) -> None:
    """Write the test images' inputs and references, for another project to enlarge."""
    from sr360.data.dataset import open_dataset
    from sr360.data.export import export_test_set
    from sr360.metrics.protocols import find_protocol
    from sr360.store import Store

    store, scales, chosen = Store.default(), options.parse_scales(scale), find_protocol(protocol)
    if len(scales) > 1:
        raise InputError(f"export takes one scale, not {scale}. Choose it with --scale.")
    context.with_resource(store.scratch())  # keeps `cache prune` away
    export_test_set(open_dataset(name, store).scenes("test"), scales[0], chosen, store, out)
    say(f"Wrote the ×{scales[0]} inputs of the protocol '{chosen.name}'.")
    say(f"Enlarge the files in {out / 'LR'}, and score them against {out / 'HR'}.")
