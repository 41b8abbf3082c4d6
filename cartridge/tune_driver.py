"""Searches the scripted driver's parameters on each track, and prints them for the game file.

python -m cartridge.tune_driver [GAME [TRIALS]]
"""

import math
import sys

import numpy as np

from actors.games.racing.environment import RacingEnv
from actors.games.racing.from_settings import open_race
from actors.games.racing.game_file import MOST_LOOK_AHEAD_FRAMES, DriverTuning
from hotlap.run.resolve_settings import resolve_settings

_MOST_STEPS_BEHIND = 6


def race(
    environment: RacingEnv, track: str, tuning: DriverTuning, rival: list[float]
) -> tuple[float, list[float]]:
    """The race's cost, and its distance at each step. `rival` is the best race so far.

    The cost is the frames, plus one for each unit of power lost, which puts clean races first. It
    is infinite as soon as the car is wrecked, or loses power or much ground beside a rival.
    """
    environment.game.tracks[track].driver = tuning
    environment.reset(options={"track": track})
    distances: list[float] = []
    lost = 0
    for step, action in enumerate(environment.scripted_actions()):
        power = environment.values["power"]
        *_, info = environment.step(action)
        lost += max(0, power - environment.values["power"])
        distances.append(environment.progress.distance)
        if info:
            return lost + (info["race"].race_frames or math.inf), distances
        earlier = min(step - _MOST_STEPS_BEHIND, len(rival) - 1)
        if earlier >= 0 and (lost or distances[-1] < rival[earlier]):
            break
    return math.inf, distances


def search(environment: RacingEnv, track: str, trials: int) -> tuple[DriverTuning, float]:
    """Random changes to the best so far, wide at first and narrow at the end."""
    random, game = np.random.default_rng(0), environment.game
    best, best_cost = game.driver, math.inf
    rival: list[float] = []
    trial, used = best, [name for name, value in best if value]
    for width in np.geomspace(0.6, 0.08, trials):
        cost, distances = race(environment, track, trial, rival)
        if cost < best_cost:
            best, best_cost = trial, cost
            # Only a clean race may cut others short.
            rival = distances if cost == environment.episode().race_frames else []
        changes = zip(used, random.lognormal(0, width, len(used)), strict=True)
        trial = best.model_copy(update={k: round(getattr(best, k) * by, 2) for k, by in changes})
        for name in ("brake_frames", "boost_frames"):
            setattr(trial, name, min(getattr(trial, name), MOST_LOOK_AHEAD_FRAMES))
    return best, best_cost


def main(game: str = "racer", trials: str = "100") -> None:
    environment = open_race(resolve_settings({"game": game}))
    for name in environment.game.tracks:
        found, cost = search(environment, name, int(trials))
        parameters = ", ".join(f"{key} = {value}" for key, value in found if value)
        print(f"[tracks.{name}]\ndriver = {{ {parameters} }}")
        race(environment, name, found, [])
        frames = environment.episode().race_frames or math.inf
        print(f"reference_frames = {frames}  # {cost - frames:.0f} power lost\n", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
