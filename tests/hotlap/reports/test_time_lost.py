import numpy as np
import pytest

from hotlap.reports.time_lost import SECTORS, time_lost
from hotlap_core.records import RaceMap
from tests.support import make_episode


def race(laps, lap_frames=()):
    episode = make_episode().model_copy(update={"lap_frames": list(lap_frames)})
    return RaceMap(race=episode, centre=[], top_speed=1, trail=[], laps=list(laps))


@pytest.mark.parametrize("seed", range(5))
def test_a_stop_or_a_spin_is_charged_to_its_own_sector(seed):
    random, steady = np.random.default_rng(seed), np.arange(1, 122) / 60 - 0.02
    at, steps = int(random.integers(5, 115)), int(random.integers(1, 9))
    delayed = np.insert(steady, at + 1, steady[at] - random.random(steps) / 20)
    delayed = np.insert(delayed, at + 1 + steps, steady[at])
    wanted = np.zeros(2 * SECTORS)
    wanted[int(steady[at] * SECTORS + 0.05)] = 4 * (steps + 1)
    ends = (np.searchsorted(each, [1, 2]) * 4 for each in (delayed, steady))
    ours, theirs = map(
        race, (delayed, steady), (np.diff(each, prepend=0).tolist() for each in ends)
    )
    lost = time_lost(ours, theirs).by_sector.ravel()
    assert np.nansum(lost) == pytest.approx(wanted.sum())
    assert np.nanargmax(lost) == wanted.argmax()


def test_only_road_that_both_drove_is_compared():
    lost = time_lost(race(np.linspace(0, 2, 100)), race(np.linspace(0, 0.4, 100)))
    assert np.isfinite(lost.by_sector).tolist() == [[True] * 2 + [False] * 4, [False] * 6]
    assert time_lost(race([0, 0]), race([0, 1])) is None
