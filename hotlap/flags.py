"""What the commands' flags have in common."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from hotlap_core.settings import Settings

Switch = Annotated[bool, Parameter(negative=())]


@Parameter(name="*")
@dataclass(frozen=True)
class EmulatorFlags:
    emulator: str | None = None
    """snes9x or bizhawk."""
    bizhawk: Path | None = None
    """The folder that holds EmuHawk.exe."""
    rom: Path | None = None
    """The game's ROM. A run remembers where it was."""


NO_EMULATOR_FLAGS = EmulatorFlags()


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def train_flags(game: str | None, settings: Settings | None) -> dict[str, Any]:
    return (settings.model_dump(exclude_unset=True) if settings else {}) | given(game=game)
