"""`hotlap check --watch`: prints a game's variables through its menus and a race."""

import contextlib
import itertools
import sys
import time
from collections.abc import Collection

from actors.emulators.base import Button, Picture, Values
from actors.games.racing.controls import chosen_actions
from actors.games.racing.driver import can_drive
from actors.games.racing.environment import RacingEnv
from actors.games.racing.from_settings import emulator_opener, game_for
from actors.games.racing.start_files import Recorder
from hotlap_core.config.settings import Settings

_WATCH_EVERY_FRAMES = 15
_WATCH_HEADER_LINES = 20


class _Watched(Recorder):
    """An emulator that prints its variables as it runs, at the game's own speed on a terminal."""

    _lines = 0

    def hold(self, buttons: Collection[Button], frames: int) -> tuple[Picture, Values]:
        picture, values = super().hold(buttons, frames)
        if self.frames % _WATCH_EVERY_FRAMES < frames:
            row = {"frame": self.frames, **values, "buttons": "+".join(buttons)}
            if self._lines % _WATCH_HEADER_LINES == 0:
                print(" ".join(f"{name:>5}" for name in row))
            print(" ".join(f"{v:>{max(5, len(name))}}" for name, v in row.items()), flush=True)
            self._lines += 1
        if sys.stdout.isatty():
            time.sleep(frames / 60)
        return picture, values


def watch_variables(settings: Settings) -> None:
    """Goes through the menus and lets the scripted driver race, or holds the first action."""
    game = game_for(settings)
    opener, track = emulator_opener(settings, game), game.training_tracks[0]
    names = list(chosen_actions(game, settings))
    environment = RacingEnv(game, lambda: _Watched(opener()), settings.reward, None, names)
    with contextlib.closing(environment):
        environment.reset(options={"track": track})
        for action in environment.scripted_actions() if can_drive(names) else itertools.repeat(0):
            if "race" in environment.step(action)[-1]:
                break
