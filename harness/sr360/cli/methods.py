from sr360.console import printable, terminal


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
