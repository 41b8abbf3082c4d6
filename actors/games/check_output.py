"""What `hotlap check` does for every kind of game."""

import time

import numpy as np

from actors.games.environment import Environment

_TIMED_SECONDS = 2.0


def print_finding(status: str, text: object) -> None:
    print(f"{status:5}{text}".replace("\n", "\n     "), flush=True)


def steps_per_second(environment: Environment) -> float:
    random, began, steps = np.random.default_rng(0), time.monotonic(), 0
    environment.reset(seed=0)
    while (elapsed := time.monotonic() - began) < _TIMED_SECONDS:
        _, _, terminated, truncated, _ = environment.step(environment.random_action(random))
        steps += 1
        if terminated or truncated:
            environment.reset(seed=0)
    return steps / elapsed
