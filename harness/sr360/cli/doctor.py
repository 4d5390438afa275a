import typer

from sr360.cli.findings import show_findings


def doctor() -> None:
    """Explain the state of Docker, the GPU, the store and the weights."""
    from sr360.pipeline.doctor import examine
    from sr360.store import Store

    raise typer.Exit(0 if show_findings(examine(Store.default())) else 1)
