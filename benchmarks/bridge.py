"""The Lua bridge beside a bare loop of four frames and one screenshot, on the same BizHawk.

HOTLAP_BIZHAWK=DIR python -m benchmarks.bridge

Both show the title screen, which draws the whole Mode 7 scene. They run in short turns, so that a
busy machine slows both alike.
"""

import contextlib
import statistics
import time
from pathlib import Path

from actors.emulators.bizhawk import BizHawk, launched
from actors.emulators.bizhawk_install import find_install
from actors.games.game_file import load_game
from actors.games.roms import read_rom

STEPS = 200  # as in bare_loop.lua
ROUNDS = 15


def steps_per_second(step):
    began = time.perf_counter()
    for _ in range(STEPS):
        step()
    return STEPS / (time.perf_counter() - began)


def main():
    install, game = find_install(None), load_game("racer")
    rom, bare, bridged = read_rom(game), [], []
    with (
        launched(install, rom, Path(__file__).with_name("bare_loop.lua")) as (link, *_),
        contextlib.closing(BizHawk(install, rom, game.variables)) as emulator,
    ):
        for _ in range(1 + ROUNDS):
            link.allow(120)
            link.send("go")
            bare.append(steps_per_second(link.receive))
            bridged.append(steps_per_second(lambda: emulator.hold(("A", "Left"), 4)))
    print(f"BizHawk {install.version}, {ROUNDS} turns of {STEPS} steps\n")
    print("| Loop | Median steps/s | Range |\n|---|---:|---:|")
    for name, (_, *rates) in (("Bare", bare), ("Bridge", bridged)):
        print(f"| {name} | {statistics.median(rates):.0f} | {min(rates):.0f} to {max(rates):.0f} |")
    shares = [ours / theirs for ours, theirs in zip(bridged[1:], bare[1:], strict=True)]
    print(f"\nThe bridge keeps {statistics.median(shares):.0%} of the bare loop's speed.")


if __name__ == "__main__":
    main()
