from pathlib import Path
from typing import Annotated

import typer

from sr360.cli import options
from sr360.cli.findings import show_findings
from sr360.errors import unknown_name

CONCLUSIONS = {
    "differs": "The results differ.",
    "unchecked": "Some of the results could not be checked. No difference was found in the rest.",
    "ok": "The results hold.",
}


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
    from sr360.plugins.discovery import read_method
    from sr360.results.files import Results
    from sr360.runtimes.choose import choose_runtime
    from sr360.store import Store
    from sr360.study.verify import compare
    from sr360.study.verify.repeat import AtHand, trusted_methods
    from sr360.study.weights.sources import require_source

    kept, store = Results.load(folder), Store.default()
    methods = trusted_methods(folder, method or [])
    used = [methods[entry["method"]] for entry in kept.record["methods"] if entry["method"] in methods]
    named = options.parse_pairs(weights, "--weights")
    in_run = dict.fromkeys(entry["method"] for run in (kept, *kept.groups.values()) for entry in run.record["methods"])
    for name in (*named, *(read_method(path).name for path in method or [])):
        if name not in in_run:
            raise unknown_name("method of this run", name, in_run)
    for source in named.values():
        require_source(source, store)
    chosen = choose_runtime(runtime, device, {}, used, data or kept.record.get("dataset", {}).get("argument"), store)
    verdicts = set()
    for title, findings in compare.verify(kept, AtHand(methods, chosen, store, data, named)):
        show_findings(title, findings)
        verdicts |= {finding.verdict for finding in findings}
    print(next((text for verdict, text in CONCLUSIONS.items() if verdict in verdicts), "Nothing in it was scored."))
    raise typer.Exit(0 if verdicts and verdicts <= {"ok", "note"} else 1)
