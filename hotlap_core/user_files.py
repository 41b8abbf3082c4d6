"""Reads TOML that people write, and turns what is wrong with it into a sentence."""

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
