"""How often an actor takes a random action, and for how long."""

import numpy as np
from numpy.random import Generator

from hotlap_core.config.settings import Settings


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


class Holds:
    """How long random actions last: mostly a step or two, with a heavy tail (arXiv 2006.01782)."""

    def __init__(self, most_steps: int) -> None:
        self._steps = np.arange(1, most_steps + 1)
        self._chances = self._steps**-1.5 / (self._steps**-1.5).sum()
        self._mean = float(self._steps @ self._chances)

    def draw(self, random: Generator, epsilon: float) -> int:
        """0 for a greedy step. Holds begin so seldom that epsilon is their share of all steps."""
        if random.random() >= epsilon / (self._mean - epsilon * (self._mean - 1)):
            return 0
        return int(random.choice(self._steps, p=self._chances)) if self._mean > 1 else 1
