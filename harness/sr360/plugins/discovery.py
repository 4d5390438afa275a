"""Finds methods: built in, installed under the entry point `sr360.methods`, in ./methods, or named by path."""

from collections.abc import Iterable, Mapping
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

from sr360.errors import InputError, unknown_name
from sr360.plugins.folders import builtin_folder, read_toml
from sr360.plugins.method import Method

MANIFEST = "method.toml"


def read_method(folder: Path, typed_path: str | None = None) -> Method:
    if not folder.exists():
        raise InputError(f"{folder} is not a method: there is no such folder.")
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not a method: it has no {MANIFEST}.")
    method = read_toml(Method, folder / MANIFEST, folder=folder.resolve(), typed_path=typed_path)
    if not method.command and not (folder / "model.py").is_file():
        raise InputError(f"{folder} needs a model.py, or a Dockerfile and a `command` in its {MANIFEST}.")
    return method


def _installed_folders() -> list[Path]:
    """Each entry point names the package that is the method's folder. Finding it does not run it."""
    folders = []
    for point in entry_points(group="sr360.methods"):
        top, *inner = point.module.split(".")
        spec = find_spec(top)
        if spec is None or not spec.submodule_search_locations:
            raise InputError(f"The sr360.methods entry point '{point.name}' names '{point.module}', not a package.")
        folders.append(Path(next(iter(spec.submodule_search_locations)), *inner))
    return folders


def distinct_methods(methods: Iterable[Method]) -> dict[str, Method]:
    found: dict[str, Method] = {}
    for method in methods:
        twin = found.setdefault(method.name, method)
        if twin.folder != method.folder:
            raise InputError(f"{twin.folder} and {method.folder} are both named '{method.name}'. Rename one.")
    return found


def known_methods() -> dict[str, Method]:
    """In table order. Where names clash, the working folder's method hides an installed one, and that a built-in."""
    builtin, local = (
        [path.parent for path in root.glob(f"*/{MANIFEST}")] for root in (builtin_folder("methods"), Path("methods"))
    )
    found: dict[str, Method] = {}
    for folders in (builtin, _installed_folders(), local):
        found |= distinct_methods([read_method(folder) for folder in sorted(folders)])
    return dict(sorted(found.items(), key=lambda item: (item[1].order, item[0])))


def find_method(name_or_folder: str, known: Mapping[str, Method]) -> Method:
    if name_or_folder in known:
        return known[name_or_folder]
    if Path(name_or_folder).name != name_or_folder or Path(name_or_folder, MANIFEST).is_file():
        return read_method(Path(name_or_folder).expanduser(), name_or_folder)
    raise unknown_name("method", name_or_folder, known)
