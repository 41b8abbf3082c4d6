"""Finds the bends that an agent keeps failing, which is where exploring pays."""

import collections
import math

_FAILURES = 3
_SAME_PLACE_STEPS = 12
_APPROACH_STEPS = 24


class TroubleSpots:
    """For one track. Distances are along it, in steps at top speed."""

    def __init__(self, lap_steps: float) -> None:
        self._lap_steps = lap_steps
        self._failures = collections.deque[float](maxlen=8 * _FAILURES)

    def _ahead(self, place: float, of: float) -> float:
        return math.remainder(place - of, self._lap_steps)

    def note_failure(self, distance: float) -> None:
        self._failures.append(distance)

    def note_driven(self, first: float, last: float) -> None:
        """A car that gets well past a failure clears it."""
        clear = last - first - _SAME_PLACE_STEPS
        kept = [each for each in self._failures if (each - first) % self._lap_steps >= clear]
        self._failures.clear()
        self._failures += kept

    def is_near(self, distance: float) -> bool:
        ahead = [self._ahead(each, distance) for each in self._failures]
        return sum(0 <= each < _APPROACH_STEPS for each in ahead) >= _FAILURES
