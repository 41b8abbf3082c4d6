"""What a game needs from an emulator. Rewards and episode rules are written above this."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from hotlap_core.errors import RunError
from hotlap_core.records import Record

WORK_RAM_BYTES = 0x20000
SCREEN_ROWS, SCREEN_COLUMNS = 224, 256

Button = Literal["B", "Y", "Select", "Start", "Up", "Down", "Left", "Right", "A", "X", "L", "R"]
Address = Annotated[int, Field(ge=0, lt=WORK_RAM_BYTES - 1)]
Picture = NDArray[np.uint8]
"""(rows, columns, RGB)"""
Values = dict[str, int]


class EmulatorLost(RunError):
    """The emulator died, hung or failed. It can only be closed now."""


def native_size(picture: Picture) -> Picture:
    """The console's high-resolution modes double a picture's width or height."""
    rows, columns, _ = picture.shape
    return picture[:: rows // SCREEN_ROWS, :: columns // SCREEN_COLUMNS][:SCREEN_ROWS]


class Variable(Record):
    """A little-endian number at an offset into work RAM."""

    address: Address
    type: Literal["u8", "s8", "u16", "s16"] = "u8"
    mask: Annotated[int, Field(ge=1, le=0xFFFF)] | None = None

    @property
    def size_bytes(self) -> int:
        return 1 if self.type.endswith("8") else 2

    def value(self, raw: int) -> int:
        """The meaning of the unsigned number found at the address."""
        if self.mask is not None:
            return raw & self.mask
        sign_bit = {"s8": 0x80, "s16": 0x8000}.get(self.type, 0)
        return (raw ^ sign_bit) - sign_bit


class Emulator(Protocol):
    """It is made from a ROM and the variables to read, and stands at power-on."""

    def hold(self, buttons: Collection[Button], frames: int) -> tuple[Picture, Values]:
        """Runs at least one frame with these buttons down."""

    def read_words(self, address: int, count: int) -> list[int]: ...

    def save(self) -> object:
        """A state that only this emulator can load."""

    def load(self, state: object) -> None: ...

    def load_file(self, path: Path) -> None:
        """Loads a user's save state. Raises UserError for one from another emulator."""

    def close(self) -> None: ...
