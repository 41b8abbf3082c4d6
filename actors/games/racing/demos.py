"""Demonstrations: races by the scripted driver or a person, as the rows of a replay."""

import contextlib
from collections.abc import Iterator
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np

from actors.games.environment import Observation
from actors.games.racing.driver import can_drive
from actors.games.racing.environment import RacingEnv
from actors.games.racing.from_settings import open_race, rom_for
from actors.games.racing.marshal import Marshal
from actors.games.racing.movies import is_movie, read_movie
from actors.games.racing.start_files import is_start_file
from actors.games.racing.tapes import holds_in, nearest_action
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


def _recorded(race: RacingEnv, path: Path, settings: Settings) -> Iterator[Step]:
    """From when the car leaves a training track's grid, until the race or the recording ends."""
    if is_movie(path):
        frames = iter(read_movie(path, rom_for(settings)))
    elif is_start_file(path):
        frames = iter(race.starts.recorded_tape(path))
    else:
        raise UserError(f"--demos takes 'scripted', a .bk2 movie or a .toml start, not {path}.")
    marshal = Marshal(race, race.game.training_tracks)
    for buttons in frames:
        marshal.play(buttons)
        if marshal.is_racing and race.values["speed"]:
            break
    if not (marshal.track and (steps := list(batched(frames, race.frames_per_step)))):
        raise UserError(
            f"In {path} the car never leaves the grid of {' or '.join(race.game.training_tracks)}. "
            "Record a race on a training track."
        )
    yield _first(race.begin_here(marshal.track, race.progress.line))
    for step in steps:
        for buttons, count in holds_in(step):
            race.hold(buttons, count)
        observation, reward, terminated, truncated, _ = race.judge()
        mark = mark_of(terminated, truncated or step is steps[-1])
        yield (observation, None, nearest_action(step, race.action_buttons), reward, mark), True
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
                steps += _recorded(race, Path(source), settings)
            if len(steps) > MOST_STEPS:
                raise UserError(f"--demos takes at most {MOST_STEPS:,} steps. Give fewer files.")
    rows, taught = zip(*steps, strict=True)
    columns = as_columns(rows) | {"taught": np.array(taught)}
    return {name: column for name, column in columns.items() if column is not None}
