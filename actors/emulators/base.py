"""What a game needs from an emulator. Rewards and episode rules are written above this."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from hotlap_core.config.parsing import ONE_OR_MANY, WHOLE_NUMBER, any_case
from hotlap_core.errors import RunError
from hotlap_core.records import Record

WORK_RAM_ON_BUS, WORK_RAM_BYTES = 0x7E0000, 0x20000
SCREEN_ROWS, SCREEN_COLUMNS = 224, 256

Button = Literal["B", "Y", "Select", "Start", "Up", "Down", "Left", "Right", "A", "X", "L", "R"]
NumberType = Literal["u8", "s8", "u16", "s16", "bcd8"]
_SIGN_BITS = {"s8": 0x80, "s16": 0x8000}
_Whole = Annotated[int, Field(ge=-0xFFFF, le=0xFFFF), WHOLE_NUMBER]


def _offset(address: int) -> int:
    """Memory maps and cheat lists give work RAM's place on the console's bus."""
    offset = address - WORK_RAM_ON_BUS if address >= WORK_RAM_ON_BUS else address
    if not 0 <= offset < WORK_RAM_BYTES - 1:
        raise ValueError(f"0x{address:X} is not in work RAM, which is 0x7E0000 to 0x7FFFFF")
    return offset


def _refuse_bare_digits(address: object) -> object:
    if isinstance(address, str) and not address.strip().lower().startswith(("0x", "$")):
        raise ValueError("Write an address as 0x0B20, since bare digits could be hex or decimal")
    return address


Address = Annotated[
    int, AfterValidator(_offset), WHOLE_NUMBER, BeforeValidator(_refuse_bare_digits)
]
Picture = NDArray[np.uint8]
"""(rows, columns, RGB)"""
Values = dict[str, int]


class EmulatorLost(RunError):
    """The emulator died, hung or failed. It can only be closed now."""


class Variable(Record):
    """A little-endian number at an offset into work RAM."""

    address: Address
    type: Annotated[NumberType, any_case("type", NumberType)] = "u8"
    mask: Annotated[int, Field(ge=1, le=0xFFFF), WHOLE_NUMBER] | None = None
    offset: _Whole = 0
    """Added to the number, before either test."""
    equals: Annotated[list[_Whole], ONE_OR_MANY, Field(min_length=1)] | None = None
    at_least: _Whole | None = None

    @model_validator(mode="after")
    def _check_one_test(self) -> Self:
        if self.equals and self.at_least is not None:
            raise ValueError("a variable takes only one of equals and at_least")
        return self

    @property
    def size_bytes(self) -> int:
        return 1 if self.type.endswith("8") else 2

    def value(self, raw: int) -> int:
        """The meaning of the unsigned number found at the address. A test gives 1 or 0."""
        sign_bit = _SIGN_BITS.get(self.type, 0)
        number = raw & self.mask if self.mask else (raw ^ sign_bit) - sign_bit
        if self.type == "bcd8":  # a decimal digit in each half of the byte
            number = 10 * (number >> 4) + (number & 15)
        number += self.offset
        if self.equals:
            return int(number in self.equals)
        return number if self.at_least is None else int(number >= self.at_least)


def on_one_pad(buttons: Collection[Button]) -> frozenset[Button]:
    """A pad cannot press opposite directions. Emulators differ on which wins, so it is set here."""
    losers = {loser for loser, winner in (("Left", "Right"), ("Up", "Down")) if winner in buttons}
    return frozenset(button for button in buttons if button not in losers)


class Emulator(Protocol):
    """It is made from a ROM and the variables to read, and stands one idle frame after power-on.

    stable-retro runs that frame as it loads a ROM, so every other emulator does too.
    """

    def hold(self, buttons: Collection[Button], frames: int) -> tuple[Picture, Values]:
        """Runs at least one frame with these buttons down."""

    def read_words(self, address: int, count: int) -> list[int]: ...

    def save(self) -> object:
        """A state that only this emulator can load."""

    def load(self, state: object) -> None: ...

    def load_file(self, path: Path) -> None:
        """Loads a user's save state. Raises UserError for one from another emulator."""

    def close(self) -> None: ...
