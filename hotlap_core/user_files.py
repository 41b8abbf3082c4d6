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


def validated(model: type[Model], values: dict[str, Any], source: object) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"]))
        if fault["type"] == "extra_forbidden" and len(fault["loc"]) == 1:
            raise UserError(f"{source}: {unknown('key', key, model.model_fields)}") from None
        cause = fault["msg"].removeprefix("Value error, ")
        found = "" if isinstance(fault["input"], dict) else f" (got {fault['input']!r})"
        raise UserError(f"{source}: {key + ': ' if key else ''}{cause}{found}.") from None
