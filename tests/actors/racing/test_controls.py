import gymnasium
import numpy as np
import pytest

import hotlap
from actors.games.racing.frames import draw_gauges
from actors.games.registry import facts_of
from hotlap.run.resolve_settings import resolve_settings
from hotlap_core.errors import UserError
from tests.support import PRO_ROM, variant

STAND_IN = {"rom": PRO_ROM, "any_rom": True}


@pytest.mark.parametrize(
    ("chosen", "actions"),
    [
        ({"game": "racer"}, 5),
        ({"game": "racer", "controls": "FULL"}, 9),
        ({"game": "fzero"}, 10),
        ({"game": "racer-pro"}, 10),
        ({"game": "racer-pro", "controls": "basic"}, 5),
        ({"game": "fzero", "recipe": "original"}, 5),
        ({"game": "racer-pro", "recipe": "nature"}, 5),
        ({"game": "hotlap/FZero-v0"}, 5),
        ({"game": "hotlap/RacerPro-v0"}, 10),
        ({"game": "racer-pro", "drop_actions": "Brake"}, 9),
    ],
)
def test_who_gets_the_whole_pad(chosen, actions):
    assert facts_of(resolve_settings(chosen)).actions == actions


def test_f_zeros_gymnasium_id_keeps_five_actions_and_a_frame_without_gauges():
    old, new = gymnasium.make("hotlap/FZero-v0", **STAND_IN), gymnasium.make("hotlap/RacerPro-v0")
    assert (old.action_space.n, new.action_space.n) == (5, 10)
    plain, gauged = (each.reset(seed=0)[0] for each in (old, new))
    assert np.array_equal(plain[4:], gauged[4:])
    assert len(np.unique(plain[:4])) > 2
    assert (gauged[:4] == 255).sum(axis=1).tolist() == [84, 0, 0, 0]


def test_the_gauges_show_a_boost_being_earned_and_spent():
    race = hotlap.make_environment("racer", controls="full")
    race.reset(options={"track": "meadow"})
    driver = race.scripted_actions()
    while not race.values["boosts"]:
        frame = race.step(next(driver))[0]
    assert (frame[1:3] == 255).sum(axis=1).tolist() == [28, 0]
    frame = race.step(race.action_names.index("boost"))[0]
    assert (frame[1:3] == 255).sum(axis=1).tolist() == [0, 82]


@pytest.mark.parametrize("width", [84, 53])
def test_a_gauge_is_its_own_mirror_image_and_stays_in_its_row(width):
    lengths = []
    for value in (-5000, -1, 0, 25, 50, 100, 900):
        frame = np.full((58, width), 7, np.uint8)
        draw_gauges(frame, {"power": 100}, {"power": value})
        assert np.array_equal(frame, frame[:, ::-1])
        assert (frame[1:] == 7).all()
        lengths.append((frame == 255).sum() / width)
    assert lengths == pytest.approx([0, 0, 0, 0.25, 0.5, 1, 1], abs=0.025)


def test_mirroring_follows_the_buttons():
    facts = facts_of(resolve_settings({"game": "fzero", "mirror": True}))
    assert facts.mirroring.actions == [0, 2, 1, 4, 3, 6, 5, 7, 8, 9]


def test_full_controls_need_a_game_file_that_has_them(tmp_path):
    game = variant(tmp_path, 'replaces = "full_actions"', "racer")
    with pytest.raises(UserError, match=r"has no \[full_actions\]"):
        hotlap.make_environment(game, controls="full")
    with pytest.raises(UserError, match="--controls is only for races"):
        hotlap.make_environment("CartPole-v1", controls="full")
