"""What a dataset.toml declares, and where such files are found."""

from pathlib import Path

from sr360.plugins.folders import Strict, builtin_folder, read_toml
from sr360.plugins.method import Name


class DatasetPlugin(Strict):
    folder: Path
    name: Name
    description: str
    licence: str
    demonstration: bool = False


def known_datasets() -> dict[str, DatasetPlugin]:
    """One in the working folder's datasets/ hides a built-in of the same name."""
    manifests = (
        path for root in (builtin_folder("datasets"), Path("datasets")) for path in sorted(root.glob("*/dataset.toml"))
    )
    plugins = (read_toml(DatasetPlugin, path, folder=path.parent.resolve()) for path in manifests)
    return {plugin.name: plugin for plugin in plugins}
