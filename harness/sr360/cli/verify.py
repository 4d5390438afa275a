from pathlib import Path
from typing import Annotated

import typer

from sr360.cli import options
from sr360.cli.findings import show_findings


def verify(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.")],
    data: Annotated[
        str | None, typer.Option("--dataset", metavar="NAME|FOLDER", help="Where the run's images are on this machine.")
    ] = None,
    method: Annotated[
        list[Path] | None, typer.Option(metavar="FOLDER", help="A method of the run whose code you trust. Repeatable.")
    ] = None,
    weights: options.Weights = None,
    runtime: options.Runtime = options.RuntimeName.AUTO,
    device: options.Device = options.DeviceName.AUTO,
) -> None:
    """Repeat a run from its run.json, computing every score again, and name what differs."""
    from sr360.pipeline.verify import compare
    from sr360.pipeline.verify.repeat import AtHand, trusted_methods
    from sr360.report.results import Results
    from sr360.runtimes.choose import choose_runtime
    from sr360.store import Store

    kept, store = Results.load(folder), Store.default()
    methods = trusted_methods(folder, method or [])
    used = [methods[entry["method"]] for entry in kept.record["methods"] if entry["method"] in methods]
    chosen = choose_runtime(runtime, device, {}, used, data or kept.record.get("dataset", {}).get("argument"), store)
    at_hand = AtHand(methods, chosen, store, data, options.parse_pairs(weights, "--weights"))
    agreed = [show_findings(title, findings) for title, findings in compare.verify(kept, at_hand)]
    print("Nothing in it was scored." if not agreed else "The results hold." if all(agreed) else "The results differ.")
    raise typer.Exit(0 if agreed and all(agreed) else 1)
