"""Demonstrations: races by the scripted driver or a person, as the rows of a replay."""

import collections
import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from actors.emulators.base import Values
from actors.games.environment import Observation
from actors.games.racing.centre_line import position
from actors.games.racing.driver import can_drive
from actors.games.racing.environment import RacingEnv
from actors.games.racing.from_settings import open_race
from actors.games.racing.game_file import Press
from actors.games.racing.menus import matches
from actors.games.racing.recorded_line import in_steps
from actors.games.racing.start_files import is_start_file
from actors.rollout import Row, as_columns, mark_of
from hotlap_core.config.settings import SCRIPTED, Settings
from hotlap_core.errors import UserError
from hotlap_core.transport.messages import FIRST, MIDDLE, NO_ACTION

MOST_STEPS = 100_000
_SCRIPTED_LAPS = 2
# A driver that never errs never shows the way back to the line.
_SLIP_SHARE = 0.15

Step = tuple[Row, bool]
"""With whether the teacher chose its action."""


def _first(observation: Observation) -> Step:
    return (observation, None, NO_ACTION, 0.0, FIRST), False


def _scripted(race: RacingEnv, track: str, random: np.random.Generator) -> Iterator[Step]:
    if not can_drive(race.action_names):
        raise UserError(
            "--demos scripted needs actions called accelerate, left and right. "
            "Save a race in `hotlap play`, and give its file instead."
        )
    yield _first(race.reset(options={"track": track})[0])
    for wanted in race.scripted_actions():
        action = race.random_action(random) if random.random() < _SLIP_SHARE else wanted
        observation, reward, terminated, truncated, _ = race.step(action)
        mark = mark_of(terminated, truncated or race.episode().laps >= _SCRIPTED_LAPS)
        yield (observation, None, action, reward, mark), action == wanted
        if mark != MIDDLE:
            return


def nearest_action(presses: list[Press], actions: list[frozenset[str]]) -> int:
    """A person presses what they like, on any frame. Ties go to the earlier action."""
    frames_held = collections.Counter[frozenset[str]]()
    for press in presses:
        frames_held[frozenset(press.buttons)] += press.frames or 0
    misses = [sum(len(each ^ held) * n for held, n in frames_held.items()) for each in actions]
    return misses.index(min(misses))


def _grid_of(race: RacingEnv, values: Values, grids: dict[str, complex]) -> str | None:
    game = race.game
    for track, grid in grids.items():
        expected = game.arrival.required | game.tracks[track].select
        if abs(position(values) - grid) < game.rules.top_step_units and matches(values, expected):
            return track
    return None


def _recorded(race: RacingEnv, path: Path) -> Iterator[Step]:
    """From when the car leaves a training track's grid, until the race or the recording ends."""
    if not is_start_file(path):
        raise UserError(f"--demos takes 'scripted' or a .toml file from `hotlap play`, not {path}.")
    grids, lines = {}, {}
    for name in race.game.training_tracks:
        race.reset(options={"track": name})
        grids[name], lines[name] = position(race.values), race.progress.line
    steps = in_steps(race.starts.recorded_script(path), race.frames_per_step)
    for presses in steps:
        race.press(presses)
        if (track := _grid_of(race, race.values, grids)) and race.values["speed"]:
            break
    else:
        track = None
    if not (track and (racing := list(steps))):
        raise UserError(
            f"In {path} the car never leaves the grid of {' or '.join(grids)}. "
            "Save it in `hotlap play` after racing on a training track."
        )
    yield _first(race.begin_here(track, lines[track]))
    actions = [frozenset[str](race.game.all_actions[name]) for name in race.action_names]
    for presses in racing:
        race.press(presses)
        observation, reward, terminated, truncated, _ = race.judge()
        mark = mark_of(terminated, truncated or presses is racing[-1])
        yield (observation, None, nearest_action(presses, actions), reward, mark), True
        if mark != MIDDLE:
            return


def record_demos(settings: Settings) -> dict[str, Any]:
    """With this run's own inputs, actions and reward."""
    random, steps = np.random.default_rng(settings.seed), list[Step]()
    with contextlib.closing(open_race(settings)) as race:
        for source in settings.demos or ():
            if source == SCRIPTED:
                for track in race.game.training_tracks:
                    steps += _scripted(race, track, random)
            else:
                steps += _recorded(race, Path(source))
            if len(steps) > MOST_STEPS:
                raise UserError(f"--demos takes at most {MOST_STEPS:,} steps. Give fewer files.")
    rows, taught = zip(*steps, strict=True)
    columns = as_columns(rows) | {"taught": np.array(taught)}
    return {name: column for name, column in columns.items() if column is not None}
