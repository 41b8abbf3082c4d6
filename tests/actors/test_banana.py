import cmath
import math
from statistics import fmean

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import hotlap  # noqa: F401 (it registers the game)
from actors.games import banana
from actors.games.banana import BACKWARD, BLUE, FORWARD, LEFT, NOTHING, RIGHT, WALL, YELLOW, Banana

FAR_AWAY = 1000j


def arena(position=0j, heading=1j, yellow=FAR_AWAY, blue=FAR_AWAY):
    game = Banana()
    game.reset(seed=0)
    game.position, game.heading = position, heading
    game.bananas[:] = FAR_AWAY
    game.bananas[[0, -1]] = yellow, blue
    return game


def rays(observation):
    return dict(zip(banana.RAY_DEGREES, observation[:35].reshape(7, 5), strict=True))


def test_the_velocities_are_those_recorded_in_unitys_build():
    """From numblr/drlnd-banananav. The ninth is where the agent lands, and fits one constant."""
    recorded = [-7.81049, -10.51666, -11.65856, -12.14039, -12.3437, 1.67894, 8.3767, 10.75558]
    game = arena()
    speeds = [game.step(action)[0][36] for action in (1, 1, 1, 1, 1, 0, 0, 0, 1, 1)]
    assert speeds[:8] == pytest.approx(recorded, abs=2e-5)
    assert speeds[8:] == pytest.approx([-3.02164, -8.286], abs=0.005)


def test_a_ray_names_the_first_thing_that_it_meets_and_its_distance():
    game = arena(position=-10 + 0j, yellow=-10 + 20j, blue=-10 + cmath.rect(10, math.radians(20)))
    game.bananas[-2] = -10 + 30j  # hidden behind the yellow one
    seen = rays(game._observe())
    touching = 4 / math.pi + 0.5
    assert seen[90] == pytest.approx([1, 0, 0, 0, (20 - touching) / 50])
    assert seen[20] == pytest.approx([0, 0, 1, 0, (10 - touching) / 50])
    assert seen[160] == pytest.approx([0, 1, 0, 0, 39 / math.cos(math.radians(20)) / 50])
    assert seen[45].tolist() == [0, 0, 0, 1, 0]


def test_rays_agree_with_marching_along_them():
    game = Banana()
    for seed in range(20):
        game.reset(seed=seed)
        game.bananas[abs(game.bananas - game.position) < 2] = FAR_AWAY
        for degrees, ray in rays(game._observe()).items():
            lengths = np.arange(0, 50, 0.01)
            points = (
                game.position + game.heading * cmath.rect(1, math.radians(degrees - 90)) * lengths
            )
            touched = abs(points[:, None] - game.bananas) < 4 / math.pi + 0.5
            stops = np.flatnonzero(
                touched.any(1) | (np.maximum(abs(points.real), abs(points.imag)) > 49)
            )
            met = NOTHING if not len(stops) else [*game.colours[touched[stops[0]]], WALL][0]
            assert ray[:4].argmax() == met
            assert ray[4] * 50 == pytest.approx(lengths[stops[0]] if len(stops) else 0, abs=0.02)


def test_turning_leaves_the_velocity_behind_to_one_side():
    game = arena()
    game.step(FORWARD)
    assert game.step(LEFT)[0][35] > 1  # right is positive
    game.step(RIGHT)
    assert game.heading == pytest.approx(1j)


def test_yellow_pays_and_blue_costs_once_and_each_comes_back_elsewhere():
    game = arena(yellow=4j, blue=10j)
    rewards = [game.step(FORWARD)[1] for _ in range(12)]
    assert list(filter(None, rewards)) == [1, -1]
    assert (abs(game.bananas[[0, -1]] - [4j, 10j]) > 0).all()
    assert game.colours[[0, -1]].tolist() == [YELLOW, BLUE]


def test_walls_hold_and_an_episode_is_300_steps():
    game = arena(heading=cmath.rect(1, 1))
    endings = [game.step(BACKWARD)[2:4] for _ in range(300)]
    assert endings == [(False, False)] * 299 + [(False, True)]
    assert game.position == -49 - 49j


def collect(observation, last_action):
    """Heads for the nearest yellow banana in sight."""
    seen = rays(observation)
    blocked = not seen[90][NOTHING] and not seen[90][YELLOW] and seen[90][4] < 0.05
    action = LEFT if blocked or (seen[90][WALL] and seen[90][4] < 0.15) else FORWARD
    if costs := {d: ray[4] * 50 + abs(d - 90) / 15 for d, ray in seen.items() if ray[YELLOW]}:
        best = min(costs, key=costs.get)
        if best == 90:
            action = FORWARD
        elif abs(best - 90) > 20 or seen[best][4] < 0.12 or blocked:
            action = LEFT if best > 90 else RIGHT
    return FORWARD if {action, last_action} == {LEFT, RIGHT} else action


def test_a_scripted_collector_scores_as_trained_agents_did_and_a_random_one_nothing():
    game, random = gymnasium.make("hotlap/Banana-v0"), np.random.default_rng(0)

    def score(seed, choose):
        observation, action, total = game.reset(seed=seed)[0], FORWARD, 0
        for _ in range(300):
            observation, reward, *_ = game.step(action := choose(observation, action))
            total += reward
        return total

    assert 14 < fmean(score(seed, collect) for seed in range(30)) < 18
    assert abs(fmean(score(seed, lambda *_: random.integers(4)) for seed in range(30))) < 1


@pytest.mark.filterwarnings("ignore:.*infinity")
def test_it_keeps_gymnasiums_contract():
    game = gymnasium.make("hotlap/Banana-v0", render_mode="rgb_array")
    check_env(game.unwrapped)
    assert (game.observation_space.shape, game.action_space.n) == ((37,), 4)
    game.reset(seed=0)
    assert (game.render() == (0xF2, 0xC7, 0x18)).all(axis=2).sum() > 1000
