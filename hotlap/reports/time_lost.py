"""Where one race gains and loses time against another on the same track."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotlap_core.records import RaceMap

SECTORS = 6
_PARTS_A_SECTOR = 8
PARTS = SECTORS * _PARTS_A_SECTOR
"""Of a lap, all of one length."""


class TimeLost(NamedTuple):
    """In frames. A loss is positive. NaN where either race did not cover the whole part."""

    by_lap: NDArray[np.float64]
    """(laps, PARTS)"""

    @property
    def by_sector(self) -> NDArray[np.float64]:
        sectors: NDArray[np.float64] = self.by_lap.reshape(-1, SECTORS, _PARTS_A_SECTOR).sum(axis=2)
        return sectors

    @property
    def a_lap(self) -> NDArray[np.float64]:
        """Each part's mean over the laps."""
        counts = np.isfinite(self.by_lap).sum(axis=0)
        return np.where(counts, np.nansum(self.by_lap, axis=0) / counts.clip(1), np.nan)


def _arrivals(line: RaceMap, marks: NDArray[np.float64]) -> NDArray[np.float64]:
    """The frame at which the car first passes each mark. Lap 1 includes the run to the line."""
    assert line.laps
    furthest = np.maximum.accumulate(line.laps)
    after = np.searchsorted(furthest, marks).clip(1, len(furthest) - 1)
    came_from, came_to = np.take(line.laps, after - 1), furthest[after]
    with np.errstate(divide="ignore", invalid="ignore"):
        steps = after - 1 + (marks - came_from) / (came_to - came_from)
    is_passed = (marks > furthest[0]) & (marks <= furthest[-1])
    frames: NDArray[np.float64] = np.where(is_passed, steps * line.frames_per_step, np.nan)
    if furthest[0] < 1 / PARTS:
        # From the lap times themselves, so that the splits add up to them.
        ends = np.cumsum([0, *line.race.lap_frames])[: len(frames[::PARTS])]
        frames[: len(ends) * PARTS : PARTS] = ends
    return frames


def time_lost(line: RaceMap, reference: RaceMap) -> TimeLost | None:
    """None if the two have no stretch of the road in common."""
    if not (line.laps and reference.laps and min(len(line.laps), len(reference.laps)) > 1):
        return None
    laps = max(1, math.ceil(max(line.laps) - 1 / PARTS))
    marks = np.arange(laps * PARTS + 1) / PARTS
    lost = np.diff(_arrivals(line, marks) - _arrivals(reference, marks)).reshape(laps, PARTS)
    return TimeLost(lost) if np.isfinite(lost).any() else None
