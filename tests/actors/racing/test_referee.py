import pytest

from actors.games.racing.centre_line import CentreLine
from actors.games.racing.from_settings import game_for
from actors.games.racing.game_loader import load_game
from actors.games.racing.progress import Progress
from actors.games.racing.referee import Referee
from actors.games.racing.reward_function import RewardFunction
from hotlap.run.resolve_settings import resolve_settings

RULES = load_game("racer").rules.model_copy(update={"top_speed": 2560, "step_limit": 100})
# A square lap whose start line is halfway along a side that runs to +x. Top speed is 40 a step.
LINE = CentreLine([1000, 5000, 5000 + 9000j, -5000 + 9000j, -5000, 0j])
CALM = {"x": 0, "y": 0, "lap": 0, "checkpoint": 0, "speed": 1500, "power": 2048}
CALM |= {"wrong_way": 0, "finished": 0, "destroyed": 0}


def referee(reward="speed", training=True, rules=RULES):
    return Referee(
        rules, Progress(LINE, rules, CALM), RewardFunction(reward, rules), CALM, training
    )


@pytest.mark.parametrize(
    ("change", "reward", "terminated"),
    [
        ({"speed": 1200}, 1, False),
        ({"speed": 1199}, 0, False),
        ({"power": 1536}, -1, False),
        ({"power": 1535}, -1, True),
        ({"destroyed": 0x40}, -1, True),
        ({"finished": 0x20, "power": 2000, "speed": 0}, 1, True),
    ],
)
def test_the_speed_reward(change, reward, terminated):
    assert referee().judge(CALM | change) == (reward, terminated, False)


@pytest.mark.parametrize(
    ("change", "reward"),
    [
        ({"x": 40}, 0.1),
        ({"x": 20}, 0.05),
        ({"x": -20}, -0.05),
        ({"y": 40}, 0),
        ({"x": 40, "power": 2000}, -0.2),
        ({"x": 40, "speed": 1500 - 64}, 0.05),
        ({"lap": 1}, 0),
        ({"x": -900}, -0.5),
        ({"set_back": 1}, -0.3),
    ],
)
def test_the_lap_time_reward_pays_for_distance_along_the_track(change, reward):
    assert referee("lap-time").judge(CALM | change)[0] == pytest.approx(reward)


@pytest.mark.parametrize(
    ("change", "training", "expected"),
    [
        ({"finished": 0x20}, True, (0, False, True)),
        ({"power": 1000}, True, (-0.25, False, True)),
        ({"power": -1}, True, (-0.25, False, True)),
        ({"destroyed": 0x40}, True, (-0.25, True, False)),
        ({"finished": 0x20}, False, (0, True, False)),
        ({}, True, (0, False, False)),
    ],
)
def test_under_the_qualifying_recipe_only_a_wreck_is_terminal(change, training, expected):
    rules = game_for(resolve_settings({"recipe": "qualifying"})).rules
    assert referee("lap-time", training, rules).judge(CALM | change) == expected


@pytest.mark.parametrize(("y", "reward"), [(0, 0.1), (20, 0.08), (-80, 0.02), (900, -0.06)])
def test_the_touring_recipe_charges_for_leaving_the_centre_line(y, reward):
    rules = RULES.model_copy(
        update=resolve_settings({"recipe": "touring"}).model_dump(include={"off_centre_penalty"})
    )
    judge = Referee(
        rules, Progress(LINE, rules, CALM | {"y": y}), RewardFunction("lap-time", rules), CALM, True
    ).judge
    assert judge(CALM | {"x": 40, "y": y})[0] == pytest.approx(reward)


def test_speed_that_is_lost_and_regained_earns_nothing():
    judge = referee("lap-time").judge
    rewards = [judge(CALM | {"speed": speed})[0] for speed in (220, 860, 1500)]
    assert rewards == pytest.approx([-1, 0.5, 0.5])


@pytest.mark.parametrize("training", [True, False])
def test_the_wrong_way_flag_counts_only_once_held_and_ends_only_training(training):
    judge = referee(training=training).judge
    results = [judge(CALM | {"wrong_way": flag})[:2] for flag in (1, 1, 0, 1, 1, 1)]
    assert results == [(1, False)] * 5 + [(-1, training)]


def test_a_race_ends_on_the_games_own_flag_and_not_on_negative_power():
    judge = referee(training=False).judge
    changes = ({"power": 0}, {"power": -1}, {"power": -1, "destroyed": 0x40})
    assert [judge(CALM | change)[1] for change in changes] == [False, False, True]


def test_the_step_limit_truncates():
    judge = referee().judge
    results = [judge(CALM | {"x": step + 1})[1:] for step in range(100)]
    assert results == [(False, False)] * 99 + [(False, True)]


def test_only_a_race_from_the_grid_has_a_time():
    judged = referee()
    judged.stopwatch.tick(3, CALM | {"finished": 0x20})
    judged.judge(CALM | {"finished": 0x20})
    assert [judged.episode("meadow", start).race_frames for start in (0, 1)] == [3, None]
