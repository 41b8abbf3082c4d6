"""A tape is the buttons held on each frame. From power-on, it serves any emulator."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from actors.emulators.base import Button, Emulator, Picture, Values

Held = tuple[Button, ...]
Tape = list[Held]
MOST_FRAMES = 60 * 60 * 60


def held(buttons: Collection[Button]) -> Held:
    """In one order, so that tapes can be compared."""
    return tuple(sorted(set(buttons)))


def holds_in(tape: Iterable[Held]) -> Iterator[tuple[Held, int]]:
    """Each run of like frames, with its length."""
    return ((buttons, len(list(run))) for buttons, run in itertools.groupby(tape))


def nearest_action(step: Sequence[Held], actions: Sequence[Held]) -> int:
    """The action most like what was held over a step's frames. Ties go to the earlier one."""
    misses = [sum(len({*action} ^ {*each}) * n for each, n in holds_in(step)) for action in actions]
    return misses.index(min(misses))


def play_tape(emulator: Emulator, tape: Iterable[Held]) -> Values:
    """The variables after its last frame."""
    return [emulator.hold(*each)[1] for each in holds_in(tape)][-1]


class Recorder:
    """An emulator that notes the buttons held on it."""

    def __init__(self, emulator: Emulator) -> None:
        self._emulator = emulator
        self.tape: Tape = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._emulator, name)

    def hold(self, buttons: Collection[Button], frames: int) -> tuple[Picture, Values]:
        self.tape += [held(buttons)] * frames
        return self._emulator.hold(buttons, frames)
