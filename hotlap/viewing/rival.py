"""The agent's race from the same start as a person's, to give their split as they drive."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from actors.games.racing.environment import RacingEnv
from actors.games.racing.game_clock import FRAMES_PER_SECOND
from actors.games.racing.stopwatch import Reading
from actors.greedy import greedy_steps
from actors.policy import Policy


class Rival:
    """It drives a step for each of the person's frames, so it is soon far ahead of them."""

    def __init__(self, race: RacingEnv, policy: Policy, track: str) -> None:
        self.track, self._race = track, race
        self._steps: Iterator[object] = greedy_steps(race, policy, track, ())
        self._distances: list[float] = []
        self._frames: list[int] = []
        self._hundredths: list[int] = []
        self._is_over = False

    def drive_on(self) -> None:
        for result in islice(self._steps, 1):
            self._is_over, distance = bool(result), self._race.progress.distance
            if not self._distances or distance > self._distances[-1]:
                self._distances.append(distance)
                frames, hundredths = self._race.stopwatch.now
                self._frames.append(frames)
                self._hundredths += [] if hundredths is None else [hundredths]

    def result(self, has_clock: bool) -> str:
        """A run that kept an older game file may lack the clock, or have one that `play` lacks."""
        if not self._is_over:
            return "driving"
        race, now = self._race.episode(), self._race.stopwatch.now
        if not race.finished:
            return f"out after {race.laps:.1f} laps"
        return str(now if has_clock else Reading(now.frames, None))

    def split(self, distance: float, now: Reading) -> str:
        """How much later than the agent the person has come this far."""
        if not (self._distances and self._distances[0] <= distance <= self._distances[-1]):
            return "-"
        if now.hundredths is None or not self._hundredths:
            seconds = (
                now.frames - np.interp(distance, self._distances, self._frames)
            ) / FRAMES_PER_SECOND
        else:
            seconds = (
                now.hundredths - np.interp(distance, self._distances, self._hundredths)
            ) / 100
        return f"{seconds:+z.2f} s"
