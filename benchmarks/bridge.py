"""The Lua bridge beside a bare loop of four frames and one screenshot, on the same BizHawk.

HOTLAP_BIZHAWK=DIR python -m benchmarks.bridge

The bare loop asks for a step and decodes its picture, as any agent must. The free-running one does
neither, so nothing ever waits for Python. All show the title screen, which draws the whole Mode 7
scene, and they run in short turns, so that a busy machine slows them alike.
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
def bare_loops():
    """The bare loop and the free-running one. Each takes a number of steps."""
    script, rom = Path(__file__).with_name("bare_loop.lua"), read_rom(load_game("racer"))
    with launched(find_install(BIZHAWK), rom, script) as (connection, *_):

        def bare(steps):
            connection.allow(120)
            for _ in range(steps):
                connection.send("1")
                decode_picture(connection.receive())

        def free_running(steps):
            connection.allow(120)
            connection.send(str(steps))
            for _ in range(steps):
                connection.receive()

        yield bare, free_running


def main():
    install, game = find_install(BIZHAWK), load_game("racer")
    with (
        bare_loops() as others,
        contextlib.closing(BizHawk(install, read_rom(game), game.variables)) as emulator,
    ):

        def bridge(steps):
            for _ in range(steps):
                emulator.hold(("A", "Left"), 4)

        rates = {loop: [] for loop in (bridge, *others)}
        for _ in range(TURNS):
            for loop, found in rates.items():
                began = time.perf_counter()
                loop(STEPS)
                found.append(STEPS / (time.perf_counter() - began))
    print(f"BizHawk {install.version}, medians of {TURNS} turns of {STEPS} steps\n")
    print("| Loop | Steps/s | The bridge keeps |\n|---|---:|---:|")
    for loop, found in rates.items():
        share = median(ours / theirs for ours, theirs in zip(rates[bridge], found, strict=True))
        print(f"| {loop.__name__.replace('_', '-')} | {median(found):.0f} | {share:.0%} |")


if __name__ == "__main__":
    main()
