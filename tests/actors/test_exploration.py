import itertools
from unittest import mock

import numpy as np
import pytest
from gymnasium import spaces

from actors.exploration import epsilon
from actors.games.registry import open_environment
from actors.rollout import Rollout
from hotlap_core.config.recipes import resolve
from hotlap_core.config.settings import Settings
from hotlap_core.transport.messages import NO_ACTION
from tests.actors.toy_games import register_toy


def test_nature_decays_over_3000_steps():
    settings = resolve({}, {"recipe": "nature"})
    values = [epsilon(settings, steps) for steps in (0, 1500, 3000, 10**9)]
    assert values == pytest.approx([1, 0.51, 0.02, 0.02])


def test_original_falls_by_the_update_and_goes_back_to_seven_tenths():
    settings = resolve({}, {"recipe": "original"})
    at = (0, 1000, 184_999, 185_001, 309_999, 310_001)
    values = [epsilon(settings, updates) for updates in at]
    assert values == pytest.approx([1, 0.995, 0.075005, 0.699995, 0.075005, 0.699995])


def test_the_banana_study_shrinks_by_the_episode_down_to_a_hundredth():
    settings = resolve({}, {"recipe": "original"}, "vectors")
    assert settings.epsilon_decay_unit == "episodes"
    values = [epsilon(settings, episodes) for episodes in (0, 1, 100, 305, 10**9)]
    assert values == pytest.approx([1, 0.985, 0.985**100, 0.01, 0.01])


def test_the_ladder_is_respaced_around_the_lone_actors_value():
    settings = Settings(epsilon_end=0.02, epsilon_spread=8)
    ladders = [[epsilon(settings, 10**6, rank, n) for rank in range(n)] for n in (1, 3)]
    assert ladders == [pytest.approx([0.02]), pytest.approx([0.005, 0.02, 0.08])]


def _random_actions(monkeypatch, most_hold_steps, share, episode_steps):
    """Among so many actions, the greedy 0 and chance repeats are almost never drawn."""
    game = register_toy(monkeypatch, actions=spaces.Discrete(1000), limit=episode_steps)
    policy = mock.Mock(begin=id, observe=lambda *_: None, act=lambda _: 0)
    rollout = Rollout(open_environment(Settings(game=game)), policy, [0], most_hold_steps)
    rollout.play(20_000, share, stop_after_episode=False)
    return rollout.take_chunk()["actions"]


@pytest.mark.parametrize("most", [1, 20])
@pytest.mark.parametrize("share", [0.1, 0.5, 1.0])
def test_epsilon_is_the_share_of_random_steps_however_long_they_are_held(monkeypatch, most, share):
    actions = _random_actions(monkeypatch, most, share, episode_steps=20_000)
    assert (actions > 0).mean() == pytest.approx(share, rel=0.15)
    holds = [len(list(run)) for action, run in itertools.groupby(actions) if action > 0]
    assert np.quantile(holds, 0.995) == pytest.approx(most, rel=0.1)


def test_a_hold_ends_with_its_episode(monkeypatch):
    actions = _random_actions(monkeypatch, 50, 1.0, episode_steps=4)
    starts = np.flatnonzero(actions == NO_ACTION)[1:]
    assert (actions[starts - 1] == actions[starts + 1]).mean() < 0.01
