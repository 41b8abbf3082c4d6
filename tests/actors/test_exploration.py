import pytest

from actors.exploration import epsilon
from hotlap_core.config.recipes import resolve
from hotlap_core.config.settings import Settings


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
