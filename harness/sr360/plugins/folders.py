"""Where the built-in plugins are, and how a plugin's TOML file is read."""

import tomllib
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


def validated(model: type[Model], values: dict[str, Any], origin: object) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            # Items are counted from 1, as a reader of the file would.
            key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])[1:]
            unknown = problem["type"] in ("extra_forbidden", "unexpected_keyword_argument")
            problems.append(f"unknown key '{key}'" if unknown else f"'{key}': {problem['msg']}")
        raise InputError(f"{origin}: {'; '.join(problems)}.") from None


def read_toml(model: type[Model], path: Path, **known: object) -> Model:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path}: {error}") from None
    return validated(model, values | known, path)
