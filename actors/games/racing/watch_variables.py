"""`hotlap check --watch`: prints a game's variables through a race, and suggests addresses."""

import contextlib
import itertools
import sys
import time
from collections.abc import Collection, Iterator

import numpy as np

from actors.emulators.base import Button, Picture, Values
from actors.games.racing.controls import chosen_actions
from actors.games.racing.driver import can_drive
from actors.games.racing.environment import RacingEnv
from actors.games.racing.from_settings import emulator_opener, game_for
from actors.games.racing.ram_search import SEARCHED_BYTES, describe_addresses
from actors.games.racing.tapes import Recorder, play_tape
from hotlap_core.config.settings import Settings

_WATCH_EVERY_FRAMES = 15
_WATCH_HEADER_LINES = 20
_MOST_SEARCHED_STEPS = 2000


class _Watched(Recorder):
    """An emulator that prints its variables as it runs, at the game's own speed on a terminal."""

    _lines = 0

    def hold(self, buttons: Collection[Button], frames: int) -> tuple[Picture, Values]:
        picture, values = super().hold(buttons, frames)
        if len(self.tape) % _WATCH_EVERY_FRAMES < frames:
            row = {"frame": len(self.tape), **values, "buttons": "+".join(buttons)}
            if self._lines % _WATCH_HEADER_LINES == 0:
                print(" ".join(f"{name:>5}" for name in row))
            print(" ".join(f"{v:>{max(5, len(name))}}" for name, v in row.items()), flush=True)
            self._lines += 1
        if sys.stdout.isatty():
            time.sleep(frames / 60)
        return picture, values


def _race(environment: RacingEnv, emulator: _Watched) -> Iterator[None]:
    """Yields on the grid, and after each step from there."""
    game, starts = environment.game, environment.starts
    track, frames = game.training_tracks[0], game.rules.frames_per_step
    # A recorded lap needs no variable to be right.
    if path := game.tracks[track].recorded_lap:
        starts.grid(track)
        grid_frames, emulator.tape = len(emulator.tape), []
        yield
        for number, step in enumerate(itertools.batched(starts.recorded_tape(path), frames)):
            play_tape(emulator, step)
            if number * frames >= grid_frames:
                yield
        return
    environment.reset(options={"track": track})
    yield
    drives = can_drive(environment.action_names)
    for action in environment.scripted_actions() if drives else itertools.repeat(0):
        if "race" in environment.step(action)[-1]:
            break
        yield


def watch_variables(settings: Settings) -> None:
    """Plays the track's recorded lap, or lets the scripted driver race, or holds one action."""
    game = game_for(settings)
    names, emulator = (
        list(chosen_actions(game, settings)),
        _Watched(emulator_opener(settings, game)()),
    )
    with contextlib.closing(
        RacingEnv(game, lambda: emulator, settings.reward, None, names)
    ) as race:
        moments = [
            np.array(emulator.read_words(0, SEARCHED_BYTES // 2), "<u2").view(np.uint8)
            for step, _ in enumerate(_race(race, emulator))
            if step < _MOST_SEARCHED_STEPS
        ]
    print("", *describe_addresses(np.array(moments), game.rules.frames_per_step), sep="\n")
