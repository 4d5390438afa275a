"""Writes a working method folder to start from."""

from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from sr360.errors import InputError
from sr360.files import write_text
from sr360.plugins.code import plugin_files
from sr360.plugins.discovery import known_methods
from sr360.plugins.method import Name

TEMPLATES = Path(__file__).parent / "templates"


def new_method(name: str, kind: str) -> Path:
    try:
        TypeAdapter(Name).validate_python(name)
    except ValidationError:
        raise InputError(
            f"'{name}' cannot be a name. Use lower-case letters, digits and _, starting with a letter."
        ) from None
    folder = Path("methods", name)
    if folder.exists() or name in (*known_methods(), "all"):
        raise InputError(f"The name '{name}' is taken. Choose another.")
    for template in plugin_files(TEMPLATES / kind):
        write_text(folder / template.name, template.read_text(encoding="utf-8").replace('"NAME"', f'"{name}"'))
    return folder
