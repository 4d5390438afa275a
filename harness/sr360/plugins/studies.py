"""The built-in studies. Their code is loaded by path, as a method's is."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType

from sr360.plugins.folders import builtin_folder


def builtin_studies() -> dict[str, Path]:
    return {path.parent.name: path.parent for path in sorted(builtin_folder("studies").glob("*/study.toml"))}


def study_module(name: str, module: str) -> ModuleType:
    """One file of a built-in study. It may import those beside it with `from . import`."""
    package = f"sr360_study_{name}"
    if package not in sys.modules:
        spec = ModuleSpec(package, None, is_package=True)
        spec.submodule_search_locations = [str(builtin_studies()[name])]
        sys.modules[package] = module_from_spec(spec)
    return importlib.import_module(f"{package}.{module}")
