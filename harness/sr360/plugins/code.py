"""Hashes the code that a result depends on, and no other."""

import ast
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from sr360.files import digest, file_sha256
from sr360.plugins.folders import PACKAGE


def plugin_files(folder: Path) -> list[Path]:
    """All but hidden files, Python's caches and the weights, which are hashed when they are used."""
    kept = []
    for path in sorted(folder.rglob("*")):
        parts = path.relative_to(folder).parts
        shipped = parts[0] == "weights" and path.suffix == ".safetensors"
        if path.is_file() and not shipped and not any(part.startswith(".") or part == "__pycache__" for part in parts):
            kept.append(path)
    return kept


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


def code_digest(*modules: str, plugin: Path | None = None) -> str:
    """Of the named sr360 modules, a plugin folder, and the sr360 modules that those import, however indirectly."""
    own = {path: path.relative_to(plugin) for path in plugin_files(plugin)} if plugin else {}
    waiting, seen = [*own, *_package_files(frozenset(modules))], set()
    while waiting:
        if (path := waiting.pop()) not in seen:
            seen.add(path)
            if path.suffix == ".py":
                waiting += _package_files(_imports(path.read_bytes()))
    return digest(sorted(((own.get(path) or path.relative_to(PACKAGE)).as_posix(), file_sha256(path)) for path in seen))
