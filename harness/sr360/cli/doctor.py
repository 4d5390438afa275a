import typer

from sr360 import __version__
from sr360.cli.findings import show_findings


def doctor() -> None:
    """Explain the state of Docker, the GPU, the store and the weights."""
    from sr360.store import Store
    from sr360.tools.doctor import examine

    raise typer.Exit(0 if show_findings(f"sr360 {__version__}", examine(Store.default())) else 1)
