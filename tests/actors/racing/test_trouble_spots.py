import numpy as np
import pytest

import hotlap
from actors.games.racing.trouble_spots import TroubleSpots
from actors.rollout import Rollout


@pytest.mark.parametrize("place", [5, 100, 199])
def test_three_failures_mark_the_approach_on_every_lap_until_a_car_gets_past(place):
    spots = TroubleSpots(200)
    for lap in range(3):
        assert not spots.is_near(place - 10)
        spots.note_driven(place - 50, place + 2 * lap)
        spots.note_failure(place + 200 * lap + lap)
    near = [spots.is_near(place + 600 + away) for away in (-40, -20, -1, 5)]
    assert near == [False, True, True, False]
    spots.note_driven(place + 190, place + 230)
    assert not spots.is_near(place - 10)


class Straight:
    """A policy that never steers."""

    def act(self, _noise):
        return 0

    def begin(self, *_):
        pass

    observe = begin


@pytest.mark.parametrize("hold_steps", [0, 24])
def test_an_agent_that_keeps_failing_one_bend_tries_held_actions_there(hold_steps):
    game = hotlap.make_environment("racer", inputs="ram", track="meadow")
    (rollout := Rollout(game, Straight(), [0], hold_steps)).play(1200, 0.0, False)
    actions = rollout.take_chunk()["actions"]
    assert not (actions[:200] > 0).any()
    held = np.lib.stride_tricks.sliding_window_view(actions, 5)
    assert ((held > 0) & (held == held[:, :1])).all(axis=1).any() == bool(hold_steps)
