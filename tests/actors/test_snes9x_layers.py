import contextlib
import itertools
from unittest import mock

import numpy as np
import pytest

from actors.emulators.snes9x import Snes9x
from actors.emulators.snes9x_layers import Layers
from tests.support import ROM


@pytest.fixture
def emulator(racer):
    state, made = racer.starts.find("metro", 1)[1].state, Snes9x(ROM.read_bytes(), {})
    made.load(state)
    return made


def test_frames_that_are_not_drawn_change_neither_the_game_nor_the_last_picture(emulator):
    random = np.random.default_rng(0)
    for frames in random.integers(2, 9, size=30):
        buttons, before = ["B", random.choice(["Left", "Right", "L", "R"])], emulator.save()
        for _ in range(frames):
            every_frame_drawn = emulator.hold(buttons, 1)[0], emulator.save()
        emulator.load(before)
        np.testing.assert_equal(
            (emulator.hold(buttons, frames)[0], emulator.save()), every_frame_drawn
        )


def test_a_frame_is_really_left_blank_even_after_another_rom_was_loaded(emulator):
    Snes9x(ROM.read_bytes()[:-1] + b"\x01", {}).hold((), 4)
    assert emulator.hold((), 4)[0].std() > 10
    core = Snes9x._core
    core._layers.choose(drawn=False)
    core.machine.step()
    assert np.ptp(core.machine.get_screen(), axis=1).max() == 0


@contextlib.contextmanager
def ctrl_c_inside_the_core(calls_before):
    """Every test in a process shares its core, so the real callback is put back."""
    answer, calls = Layers._answer, itertools.count()

    def interrupted(*arguments):
        if next(calls) == calls_before + 2:  # the first two come as it is installed
            raise KeyboardInterrupt
        return answer(*arguments)

    with mock.patch.object(Layers, "_answer", interrupted):
        Snes9x._core._layers = Layers()
    try:
        yield
    finally:
        Snes9x._core._layers = Layers()


@pytest.mark.parametrize("calls_before", [0, 11, 24, 34])
def test_ctrl_c_inside_the_core_is_raised_and_spoils_no_later_picture(emulator, calls_before):
    before, picture = emulator.save(), emulator.hold((), 1)[0]
    with ctrl_c_inside_the_core(calls_before):
        with pytest.raises(KeyboardInterrupt):
            emulator.hold((), 4)
        emulator.load(before)
        np.testing.assert_equal(emulator.hold((), 1)[0], picture)


def test_another_rom_loads_while_a_traceback_is_kept_as_a_notebook_keeps_one(emulator):
    with ctrl_c_inside_the_core(0), pytest.raises(KeyboardInterrupt) as _kept:
        emulator.hold((), 4)
    other = Snes9x(ROM.read_bytes()[:-1] + b"\x01", {})
    assert other.hold((), 120)[0].std() > 10
