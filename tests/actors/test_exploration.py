import itertools
from unittest import mock

import numpy as np
import pytest
from gymnasium import spaces

from actors.exploration import Scouting, epsilon
from actors.games.registry import open_environment
from actors.rollout import Rollout
from hotlap_core.config.recipes import resolve
from hotlap_core.config.settings import Settings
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


def _scouted(scores, most_hold_steps=50):
    scouting, found = Scouting(most_hold_steps), ""
    for score in scores:
        found += "S" if scouting.is_on else "."
        scouting.end_episode(score)
    return found


def test_every_other_episode_scouts_while_the_rest_all_get_the_lowest_score():
    assert _scouted([-200] * 10) == ".....S.S.S"
    assert _scouted([-200] * 10, most_hold_steps=0) == "." * 10
    # A scout's luck is not the policy's.
    assert _scouted([0, 0, 0, 0, 0, 1, 0, 0, 1, 0, 0, 0]) == ".....S.S...."
    # A game that is mastered ties too, as after a resume. One scout shows that it could be worse.
    assert _scouted([500] * 5 + [20] + [500] * 8) == ".....S........"
    assert "S" not in _scouted(range(20, 0, -1))
    # The reward has been found often enough to learn from.
    assert ["S" in _scouted([0] + [1] * finds + [0] * 9) for finds in (19, 20)] == [True, False]


def test_a_scout_holds_random_actions_and_no_hold_outlasts_its_episode(monkeypatch):
    toy = {"actions": spaces.Discrete(1000), "pay": lambda *_: 0.0, "limit": 100}
    game = open_environment(Settings(game=register_toy(monkeypatch, **toy)))
    policy = mock.Mock(begin=id, observe=lambda *_: None, act=lambda _: 0)
    (rollout := Rollout(game, policy, [0], scout_hold_steps=20)).play(10_000, 0.0, False)
    episodes = rollout.take_chunk()["actions"].reshape(100, 101)[:, 1:]
    scouts = episodes[5::2]
    assert not episodes[::2].any()
    holds = [len(list(run)) for each in scouts for _, run in itertools.groupby(each)]
    assert (min(holds), np.median(holds), max(holds)) == (1, 4, 20)
    assert (scouts[1:, 0] != scouts[:-1, -1]).all()


def test_only_the_default_for_vectors_scouts():
    for recipe, most in (("default", 50), ("original", 0), ("nature", 0)):
        assert resolve({}, {"recipe": recipe}, "vectors").scout_hold_steps == most
