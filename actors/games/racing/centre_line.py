"""The line through a track's waypoints, from the game's own tables or from the game file.

Points are x + iy. A game file's keys call a waypoint a `checkpoint`, as the game does.
"""

import bisect
import cmath
import math
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

from actors.emulators.base import Emulator, Values
from actors.games.racing.game_file import Fork, Rules

_MOST_SEGMENTS_FROM_WAYPOINT = 8


def position(values: Values) -> complex:
    return complex(values["x"], values["y"])


def direction(heading: int, rules: Rules) -> complex:
    """Heading 0 is towards -y, and it grows to the right."""
    return -1j * cmath.exp(1j * math.tau * heading / rules.heading_per_turn)


def degrees_right(of: complex, to: complex) -> float:
    return math.degrees(cmath.phase(to * of.conjugate()))


def _gate(facing: complex, along: complex) -> complex:
    """Multiplies an offset from a gate into its real part: how far past it, along the segment."""
    return facing.conjugate() / ((along * facing.conjugate()).real or 1)


class Place(NamedTuple):
    """How far round the lap a car is. It means the same on either side of a fork."""

    segment: int
    share: float


class CentreLine:
    """Segment i ends at waypoint i, and the last waypoint is at or near the finish line."""

    is_the_games = False
    """Whether the game's `checkpoint` and `lap` count along this line."""

    def __init__(self, waypoints: list[complex], branch: "CentreLine | None" = None) -> None:
        self.points = [waypoints[-1], *waypoints]
        self.branch = branch
        """The same lap by the other side of a fork, with as many waypoints."""
        self._spans = [end - start for start, end in pairwise(self.points)]
        self._directions = [span / (abs(span) or 1) for span in self._spans]
        # A gate crosses the road at each point, square to the mean of its two segments.
        around = [self._directions[-1], *self._directions, self._directions[0]]
        facings = [a + b for a, b in pairwise(around)]
        self._gates = [
            (_gate(first, along), _gate(second, along))
            for (first, second), along in zip(pairwise(facings), self._directions, strict=True)
        ]
        *self._distances, self.length = accumulate(map(abs, self._spans), initial=0.0)

    @classmethod
    def read(cls, emulator: Emulator, rules: Rules, values: Values) -> Self:
        def table(entries: int) -> list[complex]:
            assert rules.checkpoints_x is not None
            assert rules.checkpoints_y is not None
            xs = emulator.read_words(rules.checkpoints_x, entries)
            return list(map(complex, xs, emulator.read_words(rules.checkpoints_y, entries)))

        count = values["last_checkpoint"] + 1
        entries = _branch_entries(emulator, rules.fork, count) if rules.fork else []
        points = table(max([count - 1, *entries]) + 1)
        line = cls(points[:count], cls([points[i] for i in entries]) if entries else None)
        line.is_the_games = True
        return line

    @classmethod
    def through(cls, points: list[complex]) -> Self:
        """From the finish line on. A point that repeats the one before it is dropped."""
        return cls([b for a, b in pairwise([*points, points[0]]) if a != b] or points[:1])

    def nearest_segment(self, point: complex) -> int:
        def gap(i: int) -> float:
            along = ((point - self.points[i]) * self._directions[i].conjugate()).real
            return abs(
                point
                - self.points[i]
                - self._directions[i] * min(max(along, 0), abs(self._spans[i]))
            )

        return min(range(len(self._spans)), key=gap)

    def locate(self, point: complex, waypoint: int) -> Place:
        """Between which two gates the point lies. A projection would jump at every bend.

        The game's waypoint only says where to begin looking, since the game has gates of its own
        and may test them late. It is still needed, because the road can pass close to itself.
        """
        segment = waypoint
        for _ in range(_MOST_SEGMENTS_FROM_WAYPOINT):
            found = segment = segment % len(self._spans)
            first, second = self._gates[found]
            past_first = ((point - self.points[found]) * first).real
            past_second = ((point - self.points[found + 1]) * second).real
            if past_first >= 0 and past_second >= 0:
                segment += 1
            elif past_first < 0 and past_second < 0:
                segment -= 1
            else:  # between them, or so deep inside a bend that they have crossed
                return Place(found, past_first / (past_first - past_second))
        return Place(found, float(segment > found))

    def distance(self, place: Place) -> float:
        """Along this line, from the last waypoint."""
        return self._distances[place.segment] + place.share * abs(self._spans[place.segment])

    def point(self, distance: float) -> complex:
        distance %= self.length
        i = bisect.bisect_right(self._distances, distance) - 1
        return self.points[i] + self._directions[i] * (distance - self._distances[i])


def _branch_entries(emulator: Emulator, fork: Fork, count: int) -> list[int]:
    """Where the tables hold each waypoint of a lap by the branch. Empty if there is no fork."""

    def byte(address: int) -> int:
        return emulator.read_words(address, 1)[0] & 0xFF

    if not byte(fork.exists):
        return []
    shift = byte(fork.first_entry) - byte(fork.first_checkpoint)
    words = emulator.read_words(fork.flags, (count + 1) // 2)
    flags = b"".join(word.to_bytes(2, "little") for word in words)
    return [(i + shift) % 256 if flags[i] & fork.mask else i for i in range(count)]
