"""Files that people write or name, with what is wrong with one put in a sentence."""

import os
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from hotlap_core.errors import UserError, unknown

Model = TypeVar("Model", bound=BaseModel)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}.") from None


def writable_path(path: Path, suffix: str, flag: str) -> Path:
    """Checked before the work whose result goes there."""
    path = path.expanduser()
    if path.suffix.lower() != suffix:
        raise UserError(f"{flag} needs a name that ends in {suffix}, not {path.name}.")
    if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise UserError(
            f"Cannot write {path}. Give {flag} a file in a folder that you can write to."
        )
    return path


def explain(error: ValidationError, model: type[BaseModel]) -> str:
    # A misspelt key also shows as a missing one, and the misspelling is the better clue.
    fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        top_level = len(fault["loc"]) == 1
        return (
            str(unknown("key", key, model.model_fields)) if top_level else f"Unknown key '{key}'."
        )
    cause = fault["msg"].removeprefix("Value error, ")
    found = "" if isinstance(fault["input"], dict) else f" (got {fault['input']!r})"
    return f"{key + ': ' if key else ''}{cause}{found}."


def validated(model: type[Model], values: dict[str, Any], source: object) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise UserError(f"{source}: {explain(error, model)}") from None
