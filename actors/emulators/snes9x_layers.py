"""Switches snes9x's drawing off for frames that nobody sees, which saves a seventh of a step.

High resolution is always off, since stable-retro would show only a corner of such a picture. The
game can tell neither. stable-retro has no call for the core's options, so libretro's questions
about them are answered here.
"""

from typing import Any

import cffi
import stable_retro

_GET_VARIABLE, _GET_VARIABLE_UPDATE = 15, 17
_FFI = cffi.FFI()
_FFI.cdef("void retro_set_environment(bool (*)(unsigned, char **));")
_FLAG = _FFI.typeof("bool *")
_DISABLED = _FFI.new("char[]", b"disabled")


class Layers:
    """Of the core that has just loaded a game."""

    def __init__(self) -> None:
        self._drawn, self._core_knows = True, False
        self._interruption: BaseException | None = None
        self._callback = _FFI.callback("bool(unsigned, char **)", self._answer, False, self._keep)
        library: Any = _FFI.dlopen(stable_retro.get_core_path("Snes"))
        library.retro_set_environment(self._callback)
        _FFI.dlclose(library)  # stable-retro resets the core by unloading it

    def _answer(self, question: int, data: Any) -> bool:
        if question == _GET_VARIABLE:
            key = _FFI.string(data[0])
            if key == b"snes9x_gfx_hires" or (not self._drawn and key.startswith(b"snes9x_layer_")):
                data[1] = _DISABLED
                return True
        if question == _GET_VARIABLE_UPDATE and not self._core_knows:
            self._core_knows = _FFI.cast(_FLAG, data)[0] = True
            return True
        return False

    def _keep(self, _kind: object, error: BaseException, _traceback: object) -> None:
        """Ctrl-C can strike inside the callback, and cannot pass through the core."""
        self._interruption, self._core_knows = error, False

    def choose(self, drawn: bool) -> None:
        """For the frames that follow."""
        if drawn != self._drawn:
            self._core_knows, self._drawn = False, drawn

    def raise_interruption(self) -> None:
        if error := self._interruption:
            self._interruption = None
            raise error
