"""Greedy races from the grid, and how sets of them are ranked."""

from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from actors.games.racing import RacingEnv
from actors.policy import Policy
from hotlap_core.records import Episode

OPENING_STEPS = 8
"""Random actions off the grid. Without them every race of one policy would be the same race."""
# Policies are picked on one series of openings and reported on another.
PICKING, REPORTING = range(2)


def race_steps(
    environment: RacingEnv, policy: Policy, track: str, opening: Sequence[int]
) -> Iterator[Episode | None]:
    """Yields once a step, so that the caller can do other work. The last yield is the result."""
    actions = policy.architecture.actions
    opening_actions = np.random.default_rng(opening).integers(actions, size=OPENING_STEPS).tolist()
    frame, info = environment.reset(options={"track": track})
    policy.begin(frame)
    while "race" not in info:
        action = opening_actions.pop() if opening_actions else policy.act()
        frame, *_, info = environment.step(action)
        policy.observe(action, frame)
        yield info.get("race")


def race(environment: RacingEnv, policy: Policy, track: str, opening: Sequence[int]) -> Episode:
    return next(filter(None, race_steps(environment, policy, track, opening)))


def rank(races: Sequence[Episode]) -> tuple[float, float, float]:
    """Higher is better: finish rate, then race time, then distance.

    Never the score, because under the speed reward a slower car scores more.
    """
    times = [each.race_frames for each in races if each.race_frames]
    return len(times) / len(races), -fmean(times or [0]), fmean(each.laps for each in races)
