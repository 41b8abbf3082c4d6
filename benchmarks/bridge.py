"""The Lua bridge beside a bare loop of four frames and one screenshot, on the same BizHawk.

HOTLAP_BIZHAWK=DIR python -m benchmarks.bridge

The bare loop asks for a step, and decodes the PNG that BizHawk's Lua API gives. Both show the title
screen, which draws the whole Mode 7 scene, and run in short turns, so that a busy machine slows
them alike.
"""

import contextlib
import time
from pathlib import Path
from statistics import median

from actors.emulators.bizhawk import BizHawk, decode_picture, launched
from actors.emulators.bizhawk_install import find_install
from actors.games.racing.game_loader import load_game
from actors.games.racing.roms import read_rom
from benchmarks.measuring import BIZHAWK

STEPS = 50
TURNS = 40


@contextlib.contextmanager
def bare_loop():
    """It takes a number of steps."""
    script, rom = Path(__file__).with_name("bare_loop.lua"), read_rom(load_game("racer"))
    with launched(find_install(BIZHAWK), rom, script) as (connection, *_):

        def bare(steps):
            connection.allow(120)
            for _ in range(steps):
                connection.send("step")
                decode_picture(connection.receive())

        yield bare


def main():
    install, game = find_install(BIZHAWK), load_game("racer")
    with (
        bare_loop() as bare,
        contextlib.closing(BizHawk(install, read_rom(game), game.variables)) as emulator,
    ):

        def bridge(steps):
            for _ in range(steps):
                emulator.hold(("A", "Left"), 4)

        rates = {bridge: [], bare: []}
        for _ in range(TURNS):
            for loop, found in rates.items():
                began = time.perf_counter()
                loop(STEPS)
                found.append(STEPS / (time.perf_counter() - began))
    ratio = median(ours / theirs for ours, theirs in zip(*rates.values(), strict=True))
    print(
        f"On BizHawk {install.version} the bridge makes {median(rates[bridge]):.0f} steps/s and "
        f"the bare loop {median(rates[bare]):.0f}. The median of the turns' ratios is {ratio:.2f}."
    )


if __name__ == "__main__":
    main()
