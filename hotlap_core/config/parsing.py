"""Values as people write them."""

import os
import re
from pathlib import Path
from typing import Any, get_args

from pydantic import BeforeValidator

from hotlap_core.errors import UserError, match_name

_LARGEST_EXACT_FLOAT = 2**53


def expanded(path: str | Path) -> Path:
    """With ~ as the home folder. Path's own method raises for a name such as ~game.sfc."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def any_case(kind: str, choices: Any) -> BeforeValidator:
    """For a Literal of names. A misspelt one is refused with the nearest."""

    def match(value: Any) -> Any:
        try:
            return match_name(kind, value, get_args(choices)) if isinstance(value, str) else value
        except UserError as error:
            raise ValueError(str(error)) from None

    return BeforeValidator(match)


def _whole_number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number, not true or false")
    if isinstance(value, str):
        text = value.strip()
        if digits := re.fullmatch(r"(?:0x|\$)([0-9a-f]+)", text, re.IGNORECASE):
            return int(digits[1], 16)
        if re.fullmatch(r"\d+(\.\d+)?e\+?\d+", text, re.IGNORECASE):
            return float(text) if float(text) < _LARGEST_EXACT_FLOAT else value
        if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", text):
            return text.replace(",", "")
    return value


WHOLE_NUMBER = BeforeValidator(_whole_number)
"""Also in quotes, as 1e5, 100_000, 100,000, 0xFF or $FF."""

ONE_OR_MANY = BeforeValidator(lambda value: [value] if isinstance(value, str | Path) else value)
"""For a list, of which a lone item needs no brackets."""
