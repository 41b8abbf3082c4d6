"""One real actor with the default network, beside a bare loop of four frames and one picture.

They run in short turns, so that the machine's drift slows them alike. The actor sends its chunks to
a real replay service, and takes new weights as often as in training.
"""

import contextlib
import os
import tempfile
import time
from pathlib import Path

import stable_retro
from threadpoolctl import threadpool_limits

from actors.actor import Actor
from actors.emulators.bizhawk_install import FOLDER_VARIABLE
from actors.games.racing.from_settings import game_for, open_race
from actors.games.racing.roms import read_rom
from benchmarks.bridge import bare_loop
from benchmarks.measuring import BIZHAWK, Row
from benchmarks.synthetic import replay_service
from hotlap_core.config.settings import Settings
from hotlap_core.transport.broadcast import Broadcast
from hotlap_core.transport.messages import Weights
from learner.torch_network import QNetwork

_TURNS, _TURN_STEPS = 45, 96
_ACCELERATE = 0
_PLAYING = {"warmup_steps": 10**9, "epsilon_start": 0.02, "evaluation_share": 0}


@contextlib.contextmanager
def _bare_snes9x():
    """On stable-retro's own front end."""
    grid = open_race(Settings()).starts.find("meadow", 0)[1].state
    with tempfile.TemporaryDirectory() as folder:
        (rom := Path(folder, "game.sfc")).write_bytes(read_rom(game_for(Settings())))
        machine = stable_retro.RetroEmulator(str(rom))

    def play(steps):
        machine.set_state(grid)
        for _ in range(steps):
            for _ in range(4):
                machine.step()
            machine.get_screen()

    try:
        yield play
    finally:
        machine = None  # it allows only one at a time


def _row(emulator, open_bare, core=None):
    with (
        threadpool_limits(1),
        open_bare() as bare,
        replay_service(emulator=emulator, bizhawk=BIZHAWK, core=core, **_PLAYING) as (plan, _),
        contextlib.closing(Actor(plan, "actor-1")) as actor,
    ):
        broadcast, arrays = Broadcast(plan.endpoints.weights), QNetwork(plan.architecture).arrays()
        # Random weights can spin the car on the grid, and then a tenth of the steps are resets.
        arrays["advantage.output.bias"][_ACCELERATE] = 100

        def act(steps):
            first = actor._rollout.steps_played
            broadcast.publish(Weights(incarnation=1, version=first, arrays=arrays))
            while actor._rollout.steps_played < first + steps:
                broadcast.answer_requests()
                actor.tick(0.01)

        act(12 * _TURN_STEPS)  # it finds the tracks' starts, which it does only once
        rates = {act: [], bare: []}
        for _ in range(_TURNS):
            for loop, found in rates.items():
                began = time.perf_counter()
                loop(_TURN_STEPS)
                found.append(_TURN_STEPS / (time.perf_counter() - began))
        broadcast.connection.close()
    work = f"One actor's steps/s, {'`--core`' if core else emulator}"
    return Row(work, rates[act], "The bare loop", rates[bare], 0.85)


def actor():
    yield _row("snes9x", _bare_snes9x)
    if core := os.getenv("HOTLAP_TEST_CORE"):
        yield _row("snes9x", _bare_snes9x, Path(core))
    if BIZHAWK:
        yield _row("bizhawk", bare_loop)
    else:
        yield f"BizHawk was not measured, since {FOLDER_VARIABLE} is not set."
