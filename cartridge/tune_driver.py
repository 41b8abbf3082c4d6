"""Searches the scripted driver's parameters on each track, and prints them for the game file.

python -m cartridge.tune_driver [TRIALS]
"""

import math
import sys

import numpy as np

from actors.games.driver import choose_action
from actors.games.game_file import DriverTuning
from actors.games.opening import open_race
from actors.games.racing import RacingEnv
from hotlap_core.settings import Settings


def clean_race_frames(
    environment: RacingEnv, track: str, tuning: DriverTuning, to_beat: float = math.inf
) -> float:
    """The race time, or infinity as soon as the driver touches a rail or runs out of time."""
    game = environment.game
    environment.reset(options={"track": track})
    for step in range(game.rules.step_limit):
        action = choose_action(game, tuning, environment.line, environment.values)
        *_, info = environment.step(list(game.actions).index(action))
        too_slow = step * game.rules.frames_per_step >= to_beat
        if too_slow or environment.values["power"] < game.rules.full_power:
            break
        if info:
            return float(info["race"].race_frames or math.inf)
    return math.inf


def search(environment: RacingEnv, track: str, trials: int) -> tuple[DriverTuning, float]:
    """Random changes to the best so far, wide at first and narrow at the end."""
    random = np.random.default_rng(0)
    best = DriverTuning()
    best_frames = clean_race_frames(environment, track, best)
    for width in np.geomspace(0.6, 0.08, trials):
        factors = random.lognormal(0, width, len(DriverTuning.model_fields))
        changed = zip(best, factors, strict=True)
        trial = DriverTuning(**{name: round(value * by, 2) for (name, value), by in changed})
        frames = clean_race_frames(environment, track, trial, best_frames)
        if frames < best_frames:
            best, best_frames = trial, frames
    return best, best_frames


if __name__ == "__main__":
    racer = open_race(Settings())
    for name in racer.game.tracks:
        found, race_frames = search(racer, name, int(sys.argv[1]) if sys.argv[1:] else 100)
        parameters = ", ".join(f"{key} = {value}" for key, value in found)
        print(f"[tracks.{name}]\ndriver = {{ {parameters} }}")
        print(f"reference_frames = {race_frames:.0f}\n", flush=True)
