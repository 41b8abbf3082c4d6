"""stable-retro's snes9x core, in this process."""

import contextlib
import gzip
import tempfile
import threading
import weakref
import zlib
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, get_args

import numpy as np
import stable_retro
from numpy.typing import NDArray

from actors.emulators.base import (
    WORK_RAM_ON_BUS,
    Button,
    Picture,
    Values,
    Variable,
    on_one_pad,
)
from actors.emulators.snes9x_layers import Layers
from hotlap_core.errors import UserError

_LARGEST_STATE_BYTES = 2**23


@cache
def _mask(buttons: frozenset[Button]) -> NDArray[np.uint8]:
    return np.array([button in on_one_pad(buttons) for button in get_args(Button)], np.uint8)


class _Core:
    def __init__(self, rom: bytes) -> None:
        self.rom = rom
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "game.sfc")
            path.write_bytes(rom)
            try:
                self.machine: Any = stable_retro.RetroEmulator(str(path))
            except RuntimeError as error:
                if "multiple emulator" in str(error):
                    raise UserError(
                        "Another stable-retro game is open in this process, and stable-retro "
                        "allows only one. Call close() on that game first."
                    ) from None
                raise UserError("snes9x cannot load this ROM. Is it a SNES game?") from None
        self._data = stable_retro.data.GameData()
        self.machine.configure_data(self._data)
        self.memory: Any = self._data.memory
        self.read: Any = self.memory.extract
        self.power_on: bytes = self.machine.get_state()
        self._layers = Layers()

    def run(self, frames: int) -> Picture:
        for left in range(frames, 0, -1):
            self._layers.choose(drawn=left == 1)
            self.machine.step()
            self._layers.raise_interruption()
        picture: Picture = self.machine.get_screen()
        return picture

    def unload(self) -> None:
        """Makes way for another core, even while a traceback holds this one."""
        del self.machine


class Snes9x:
    """stable-retro allows one core a process, so instances take turns by swapping its state."""

    _turn: ClassVar = threading.Lock()
    _core: ClassVar[_Core | None] = None
    _owner: ClassVar["weakref.ref[Snes9x] | None"] = None

    def __init__(self, rom: bytes, variables: Mapping[str, Variable]) -> None:
        self._rom = rom
        self._variables = [
            (name, each, WORK_RAM_ON_BUS + each.address, "|u1" if each.size_bytes == 1 else "<u2")
            for name, each in variables.items()
        ]
        self._parked_state: bytes | None = None

    def _take_core(self) -> _Core:
        owner = Snes9x._owner() if Snes9x._owner else None
        if Snes9x._core and owner is self:
            return Snes9x._core
        if Snes9x._core and owner:
            owner._parked_state = Snes9x._core.machine.get_state()
        if Snes9x._core and Snes9x._core.rom != self._rom:
            Snes9x._core.unload()
            Snes9x._core = None
        if not Snes9x._core:
            Snes9x._core = _Core(self._rom)
        Snes9x._core.machine.set_state(self._parked_state or Snes9x._core.power_on)
        Snes9x._owner = weakref.ref(self)
        return Snes9x._core

    def hold(self, buttons: Collection[Button], frames: int) -> tuple[Picture, Values]:
        with self._turn:
            core = self._take_core()
            core.machine.set_button_mask(_mask(frozenset(buttons)), 0)
            return core.run(frames), {
                name: variable.value(core.read(address, layout))
                for name, variable, address, layout in self._variables
            }

    def read_words(self, address: int, count: int) -> list[int]:
        with self._turn:
            ram = self._take_core().memory.blocks[WORK_RAM_ON_BUS]
        words: list[int] = np.frombuffer(
            ram[address : address + 2 * count].ljust(2 * count, b"\0"), "<u2"
        ).tolist()
        return words

    def save(self) -> object:
        with self._turn:
            return self._take_core().machine.get_state()

    def load(self, state: object) -> None:
        with self._turn:
            self._take_core().machine.set_state(state)

    def load_file(self, path: Path) -> None:
        """stable-retro's .state files are gzipped, and libretro's are not."""
        state = b""
        with contextlib.suppress(gzip.BadGzipFile, EOFError, zlib.error), path.open("rb") as file:
            reader = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            state = reader.read(_LARGEST_STATE_BYTES)
        if state.startswith((b"RASTATE", b"#RZIP")):
            raise UserError(
                f"{path} is a RetroArch save state, which Hotlap cannot load. "
                "Save a start with `hotlap play` instead."
            )
        with self._turn:
            if not (state.startswith(b"#!s9xsnp") and self._take_core().machine.set_state(state)):
                raise UserError(
                    f"{path} is not a save state that this snes9x can load. "
                    "One from BizHawk needs --bizhawk DIR."
                )

    def close(self) -> None:
        """The core stays for the next instance."""
