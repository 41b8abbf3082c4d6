"""The line through a track's checkpoints, read from the game's own tables. Points are x + iy."""

import bisect
import cmath
import math
from itertools import accumulate, pairwise
from typing import Self

from actors.emulators.base import Emulator, Values
from actors.games.game_file import Rules


def position(values: Values) -> complex:
    return complex(values["x"], values["y"])


def direction(heading: int, rules: Rules) -> complex:
    """Heading 0 is towards -y, and it grows to the right."""
    return -1j * cmath.exp(1j * math.tau * heading / rules.heading_per_turn)


def degrees_right(of: complex, to: complex) -> float:
    return math.degrees(cmath.phase(to * of.conjugate()))


class CentreLine:
    """Segment i ends at checkpoint i, and the last checkpoint is the start line."""

    def __init__(self, checkpoints: list[complex]) -> None:
        self.points = [checkpoints[-1], *checkpoints]
        spans = [end - start for start, end in pairwise(self.points)]
        self._directions = [span / (abs(span) or 1) for span in spans]
        # A gate crosses the road at each point, square to the mean of its two segments.
        around = [self._directions[-1], *self._directions, self._directions[0]]
        self._gates = [(a + b).conjugate() / (abs(a + b) or 1) for a, b in pairwise(around)]
        self._lengths = [abs(span) for span in spans]
        *self._distances, self.length = accumulate(self._lengths, initial=0.0)

    @classmethod
    def read(cls, emulator: Emulator, rules: Rules, values: Values) -> Self:
        count = values["last_checkpoint"] + 1
        xs = emulator.read_words(rules.checkpoints_x, count)
        return cls(list(map(complex, xs, emulator.read_words(rules.checkpoints_y, count))))

    def distance(self, values: Values) -> float:
        """How far the car is past the start line, counting laps.

        It is measured between two gates. A projection on the segment would jump at every bend.
        """
        i = values["checkpoint"] % len(self._lengths)
        past, beyond_next = (
            ((position(values) - self.points[at]) * self._gates[at]).real for at in (i, i + 1)
        )
        along = self._lengths[i] * past / max(past - beyond_next, 1.0)
        return values["lap"] * self.length + self._distances[i] + along

    def point(self, distance: float) -> complex:
        distance %= self.length
        i = bisect.bisect_right(self._distances, distance) - 1
        return self.points[i] + self._directions[i] * (distance - self._distances[i])
