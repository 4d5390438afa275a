"""Hashes the code that a result depends on, and no other."""

import ast
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from sr360.files import digest, remembered_sha256
from sr360.plugins.folders import PACKAGE

# Weights are hashed when they are used, so that new ones rebuild no image.
SHIPPED_WEIGHTS = re.compile(r"weights/[^/]+-x\d+\.safetensors")
# Mark virtual environments and results folders.
NOT_CODE = {"pyvenv.cfg", ".sr360-files.json"}


def plugin_files(folder: Path) -> list[Path]:
    """All that is the plugin: not its weights, hidden files, caches, environments or results."""
    kept = []
    for parent, folders, files in os.walk(folder, followlinks=True):
        is_code = not NOT_CODE.intersection(files)
        folders[:] = [name for name in folders if is_code and not name.startswith(".") and name != "__pycache__"]
        kept += [Path(parent, name) for name in files if is_code and not name.startswith(".")]
    return sorted(
        path for path in kept if path.is_file() and not SHIPPED_WEIGHTS.fullmatch(path.relative_to(folder).as_posix())
    )


@cache
def _imports(source: bytes) -> frozenset[str]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return frozenset()  # the worker reports it, if the file is ever imported
    names = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module:
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    return frozenset(names)


def _package_files(modules: frozenset[str]) -> Iterator[Path]:
    for module in modules:
        top, *inner = module.split(".")
        if top == "sr360" and inner and (path := PACKAGE.joinpath(*inner).with_suffix(".py")).is_file():
            yield path


def shared_files(*modules: str, plugin: Path | None = None) -> list[Path]:
    """The named sr360 modules, and those that they or a plugin import, however indirectly."""
    waiting = [*_package_files(frozenset(modules))]
    for path in plugin_files(plugin) if plugin else []:
        waiting += _package_files(_imports(path.read_bytes())) if path.suffix == ".py" else ()
    seen: set[Path] = set()
    while waiting:
        if (path := waiting.pop()) not in seen:
            seen.add(path)
            waiting += _package_files(_imports(path.read_bytes()))
    return sorted(seen)


def code_digest(*modules: str, plugin: Path | None = None) -> str:
    """method.toml is left out, so that a new label or limit discards nothing. Callers add what they use of it."""
    files = [(path, PACKAGE) for path in shared_files(*modules, plugin=plugin)]
    files += [(path, plugin) for path in plugin_files(plugin) if path != plugin / "method.toml"] if plugin else []
    return digest([(path.relative_to(root).as_posix(), remembered_sha256(path)) for path, root in files])


def network_digest(plugin: Path) -> str:
    """Of a plugin's Python files, without their comments and layout."""

    def bare(path: Path) -> str:
        try:
            return ast.unparse(ast.parse(path.read_bytes()))
        except (SyntaxError, ValueError):
            return remembered_sha256(path)

    return digest(
        [(path.relative_to(plugin).as_posix(), bare(path)) for path in plugin_files(plugin) if path.suffix == ".py"]
    )
