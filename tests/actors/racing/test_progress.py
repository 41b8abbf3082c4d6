"""Progress on random tracks, against a twin that is told how far the car has really come."""

import numpy as np
import pytest

from actors.games.racing.centre_line import CentreLine
from actors.games.racing.game_loader import load_game
from actors.games.racing.progress import MOST_GAIN, Progress
from actors.games.racing.referee import Referee
from actors.games.racing.reward_function import RewardFunction

RULES = load_game("fzero").rules
HALF_WIDTH = 110


def random_line(random, forked):
    """A wavy ring with uneven checkpoints. A fork bulges outwards for a sixth of it."""
    gaps = random.uniform(1, 5, random.integers(40, 70))
    angles = np.cumsum(gaps) / gaps.sum() * 2 * np.pi
    radii = 2400 + sum(150 * np.sin(n * angles + random.uniform(0, 7)) for n in (2, 3, 5))
    bulge = 500 * np.sin(np.clip((angles - 2) * 3, 0, np.pi)) ** 2
    turning = np.exp(1j * angles * random.choice([-1, 1]))
    main, branch = ((4000 + 4000j + each * turning).round() for each in (radii, radii + bulge))
    return CentreLine(list(main), CentreLine(list(branch)) if forked else None)


class Twin:
    """A game that knows the car's true place, and publishes it with F-Zero's delays."""

    def __init__(self, line, random, side):
        self._count = len(line.points) - 1
        self._points = np.array(side.points)
        self._distances = np.concatenate([[0], np.cumsum(abs(np.diff(line.points)))])
        self.length = self._distances[-1]
        self._lap_delay, self._checkpoint_delay = random.permutation([0, random.integers(1, 40)])
        self._history = []

    def _at(self, distance):
        return np.interp(distance % self.length, self._distances, self._points)

    def frame(self, distance, sideways):
        forward = self._at(distance + 60) - self._at(distance - 60)
        point = self._at(distance) + 1j * sideways * forward / abs(forward)
        self._history.append(distance)
        for_lap, for_checkpoint = (
            self._history[max(0, len(self._history) - 1 - delay)]
            for delay in (self._lap_delay, self._checkpoint_delay)
        )
        checkpoint = np.searchsorted(self._distances, for_checkpoint % self.length, "right") - 1
        place = {"x": round(point.real), "y": round(point.imag), "checkpoint": int(checkpoint)}
        return place | {"lap": int(for_lap // self.length)}


@pytest.mark.parametrize("seed", range(40))
def test_it_follows_the_true_distance_through_late_counters_reversing_and_forks(seed):
    random = np.random.default_rng(seed)
    line = random_line(random, forked=seed % 2)
    twin = Twin(line, random, line.branch if seed % 4 == 1 else line)
    true, phase = -160.0, random.uniform(0, 7)
    progress = Progress(line, RULES, twin.frame(true, 0))
    # To and fro over the line, twice round, and back over the line again.
    frames = 0
    for goal in (300, -400, 2 * twin.length + 200, 2 * twin.length - 300):
        while abs(goal - true) > 20:
            true += np.sign(goal - true) * random.uniform(4, 14)
            frames += 1
            values = twin.frame(
                true, HALF_WIDTH * np.sin(frames / 50 + phase) * min(1, frames / 50)
            )
            if frames % 4 == 0:
                progress.update(values)
                # Where a fork parts, a car at the edge is as near to another point of the far side.
                slack = HALF_WIDTH * (1.5 if line.branch else 0.6)
                assert progress.distance == pytest.approx(true, abs=slack)
                assert progress.off_centre < 1.3 * HALF_WIDTH
                assert not progress.set_back


# The gates of its first corner, at (1000, 0), meet 180 units inside it.
SHARP = CentreLine([900, 970 + 30j, 1000 + 100j, 1000 + 2000j, -1000 + 2000j, -1000, 0j])


@pytest.mark.parametrize("inside", range(0, 300, 10))
def test_where_gates_cross_the_distance_stays_smooth_and_comes_out_right(inside):
    path = [complex(x, inside) for x in range(100, 1000 - inside, 30)]
    path += [complex(1000 - inside, y) for y in range(inside, 1500, 30)]

    def values(point):  # the game's own gates are square to the road
        checkpoint = 0 if point.real < 1000 - inside else 3
        return {"x": point.real, "y": point.imag, "lap": 0, "checkpoint": checkpoint}

    progress = Progress(SHARP, RULES, values(path[0]))
    for point in path[1:]:
        before = progress.distance
        progress.update(values(point))
        assert abs(progress.distance - before) <= MOST_GAIN * 30 + 1e-6
        assert progress.distance <= SHARP.length / 2
    on_centre = Progress(SHARP, RULES, values(1000 + 1j * path[-1].imag))
    assert progress.distance == progress.measured == pytest.approx(on_centre.distance, abs=300)


def on_sharp(distance, **more):
    point, calm = SHARP.point(distance), dict.fromkeys(("wrong_way", "finished", "destroyed"), 0)
    checkpoint = 3  # the straight from 1,052 to 2,952
    place = {"x": point.real, "y": point.imag, "checkpoint": checkpoint, "lap": 0}
    return calm | place | {"speed": 1000, "power": 2048} | more


@pytest.mark.parametrize("carried", [True, False])
def test_a_car_that_is_set_back_loses_the_ground_and_has_time_to_regain_it(carried):
    progress = Progress(SHARP, RULES, first := on_sharp(2800))
    referee = Referee(RULES, progress, RewardFunction("lap-time", RULES), first, training=True)
    back = (
        [on_sharp(2800 - 10 * n, set_back=1) for n in range(131)] if carried else [on_sharp(1500)]
    )
    assert max(referee.judge(each)[0] for each in back) < 0
    assert progress.distance == pytest.approx(1500)
    results = [referee.judge(on_sharp(1500 + 10 * n)) for n in range(1, 140)]
    assert not any(terminated or truncated for _, terminated, truncated in results)


@pytest.mark.parametrize(("x", "checkpoint"), [(-160, 6), (20, 0)])
def test_the_grid_is_near_zero_on_either_side_of_the_last_checkpoint(x, checkpoint):
    values = {"x": x, "y": 0, "lap": -1, "checkpoint": checkpoint}
    assert Progress(SHARP, RULES, values).distance == pytest.approx(x, abs=1)
