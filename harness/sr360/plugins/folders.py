"""Where the built-in plugins are, and how a plugin's TOML file is read."""

import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from sr360.errors import InputError

PACKAGE = Path(__file__).resolve().parents[1]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


Model = TypeVar("Model", bound=BaseModel)


def builtin_folder(kind: str) -> Path:
    """`methods`, `datasets`, `studies` or `containers`: inside an installed wheel, else in the checkout."""
    packaged = PACKAGE / "_builtin"
    return (packaged if packaged.is_dir() else PACKAGE.parents[1]) / kind


def _unknown_key(model: type[BaseModel], key: str) -> str:
    schema, last = model.model_json_schema(), key.rpartition(".")[2]
    known = {name for table in (schema, *schema.get("$defs", {}).values()) for name in table.get("properties", ())}
    if last in known:  # TOML puts a key into the table that was opened last
        return f"unknown key '{key}' (it belongs under another heading, or above the first)"
    return f"unknown key '{key}'" + "".join(f" (did you mean '{name}'?)" for name in get_close_matches(last, known, 1))


def validated(model: type[Model], values: dict[str, Any], origin: object) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            # Items are counted from 1, as a reader of the file would.
            key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])[1:]
            if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
                problems.append(_unknown_key(model, key))
            elif problem["type"] == "list_type" and isinstance(problem["input"], dict):
                problems.append(f"'{key}' is a list: write [[{key}]], or put [ ] around its value")
            else:
                problems.append(f"'{key}': {problem['msg'].removeprefix('Value error, ')}")
        raise InputError(f"{origin}: {'; '.join(problems)}.") from None


def read_toml(model: type[Model], path: Path, **known: object) -> Model:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path}: {error}") from None
    return validated(model, values | known, path)
