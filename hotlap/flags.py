"""What the commands' flags have in common."""

from typing import Annotated, Any

from cyclopts import Parameter

from hotlap_core.settings import Settings

Switch = Annotated[bool, Parameter(negative=())]


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def train_flags(game: str | None, settings: Settings | None) -> dict[str, Any]:
    return (settings.model_dump(exclude_unset=True) if settings else {}) | given(game=game)
