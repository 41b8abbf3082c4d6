"""How often an actor takes a random action, and what it does when it is stuck."""

import collections
import math

from numpy.random import Generator

from hotlap_core.config.settings import Settings

_STUCK_EPISODES = 5
_ENOUGH_FINDS = 20
"""Episodes above the lowest score. After these, a scout would only dilute the replay."""


def epsilon(settings: Settings, elapsed: int, rank: int = 0, actors: int = 1) -> float:
    """It decays over the run's count of epsilon_decay_unit, to this actor's rung of a ladder."""
    start, end = settings.epsilon_start, settings.epsilon_end
    if settings.epsilon_factor < 1:
        above_end = start * settings.epsilon_factor**elapsed - end
    else:
        above_end = (start - end) * (1 - elapsed / settings.epsilon_decay)
    if above_end <= 0:
        above_end = 0.0 if settings.epsilon_restart <= end else _sawtooth(settings, -above_end)
    # Rungs sit at the middles of equal parts, so a lone actor's is epsilon_end itself.
    rung = end * float(settings.epsilon_spread ** ((2 * rank + 1) / actors - 1))
    return min(1.0, rung + above_end)


def _sawtooth(settings: Settings, overshoot: float) -> float:
    height = settings.epsilon_restart - settings.epsilon_end
    return height - overshoot % height


class Scouting:
    """An actor is stuck while its last few episodes all got the lowest score that it has seen.

    Then every other episode is a scout's: random actions, each held for a random time, which go
    further than new ones at each step (arXiv 2006.01782). Other games never pay for that.
    """

    def __init__(self, most_hold_steps: int) -> None:
        self._most_hold_steps = most_hold_steps
        self._scores = collections.deque[float](maxlen=_STUCK_EPISODES)
        self._lowest = math.inf
        self._finds = 0
        self.is_allowed, self.is_on = bool(most_hold_steps), False

    def end_episode(self, score: float) -> None:
        self._lowest = min(self._lowest, score)
        self._finds += score > self._lowest
        if not self.is_on:
            self._scores.append(score)
        is_stuck = (
            self._scores.count(self._lowest) == _STUCK_EPISODES and self._finds < _ENOUGH_FINDS
        )
        self.is_on = self.is_allowed and is_stuck and not self.is_on

    def hold_steps(self, random: Generator) -> int:
        """Even on a log scale, since nothing says which scale suits the game."""
        return int((self._most_hold_steps + 1) ** random.random())
