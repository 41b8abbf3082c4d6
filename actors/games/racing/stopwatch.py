"""Times a race and its laps to the frame."""

import copy
import math
from itertools import pairwise
from typing import NamedTuple

from actors.emulators.base import Values
from actors.games.racing.game_clock import game_time, read_clock, shown_time
from actors.games.racing.game_file import Rules
from actors.games.racing.progress import Progress

_NEAR_LINE_STEPS = 8
"""Of top speed. A game's finish line may lie a little way from its last waypoint."""
_SAME_CROSSING_FRAMES = 30
"""A game may count the last lap and raise its finish flag on different frames."""


class Reading(NamedTuple):
    frames: int
    hundredths: int | None
    """On the game's clock."""

    def __str__(self) -> str:
        return shown_time(*self)


class Stopwatch:
    """Call `tick` after each hold, and hold for single frames while it `is_near_line`."""

    def __init__(self, rules: Rules, progress: Progress, values: Values) -> None:
        self._rules, self._progress = rules, progress
        self._laps = max(0, self._laps_done(values))
        self.now = Reading(0, read_clock(values))
        """It stops at the finish."""
        self.lap_ends: list[Reading] = []
        self.is_finished = False

    @property
    def is_near_line(self) -> bool:
        distance, length = self._progress.distance, self._progress.line.length
        near = _NEAR_LINE_STEPS * self._rules.top_step_units
        return distance > near and abs(math.remainder(distance, length)) < near

    def _laps_done(self, values: Values) -> int:
        if self._progress.line.is_the_games and "lap" in values:
            return values["lap"]
        # Progress is moved on once a step, and this may be in the middle of one.
        (probe := copy.copy(self._progress)).update(values)
        return math.floor(probe.distance / probe.line.length)

    def tick(self, frames: int, values: Values) -> None:
        if self.is_finished:
            return
        self.now, laps = (
            Reading(self.now.frames + frames, read_clock(values)),
            self._laps_done(values),
        )
        self.is_finished = bool(values.get("finished", laps >= (self._rules.laps or math.inf)))
        if laps > self._laps or self.is_finished:
            self._laps = laps
            if self.lap_ends and self.now.frames - self.lap_ends[-1].frames < _SAME_CROSSING_FRAMES:
                self.lap_ends.pop()
            self.lap_ends.append(self.now)

    def lap_frames(self) -> list[int]:
        return [b - a for a, b in pairwise([0, *(end.frames for end in self.lap_ends)])]

    def lap_game_times(self) -> list[str]:
        ends = [end.hundredths for end in self.lap_ends if end.hundredths is not None]
        return [game_time(b - a) for a, b in pairwise([0, *ends])]
