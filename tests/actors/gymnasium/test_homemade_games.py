"""Games whose spaces, values, actions and rewards are not as tidy as Gymnasium's own."""

import itertools
import random
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.spaces import Box

import hotlap
from actors.games.gymnasium.actions import Actions
from actors.games.gymnasium.environment import GymnasiumGame
from actors.games.gymnasium.kind import gymnasium_facts
from actors.games.gymnasium.random_play import check_by_playing
from actors.games.registry import facts_of, game_source, open_environment
from actors.policy import Policy
from actors.rollout import Rollout
from hotlap.cli.main import app
from hotlap.run.prepare import architecture_for
from hotlap.run.resolve_settings import resolve_settings
from hotlap_core.config.settings import Settings
from hotlap_core.errors import UserError
from hotlap_core.model.architecture import Architecture
from learner.torch_network import QNetwork
from tests.actors.toy_games import Toy, register_toy

INF = np.inf


@pytest.fixture
def toy(monkeypatch):
    gymnasium_facts.cache_clear()
    return partial(register_toy, monkeypatch)


def frames_by_coin(game):
    environment = hotlap.make_environment(game)
    frames = {}
    for seed in range(8):
        frame, _ = environment.reset(seed=seed)
        frames[environment._game.unwrapped.coin] = frame
    return frames[0], frames[1]


def lamp(shape, dark, lit, dtype):
    """The whole picture is dark or lit."""
    return lambda coin: np.full(shape, lit if coin else dark, dtype)


@pytest.mark.parametrize(
    ("space", "dark", "lit", "shape"),
    [
        (Box(0, 255, (20, 20, 3), np.float32), 0, 0.7, (3, 52, 52)),
        (Box(0, 255, (20, 20), np.uint8), 0, 1, (52, 52)),
        (Box(0, 255, (20, 20), np.uint8), 200, 203, (52, 52)),
        (Box(0, 65_535, (20, 20, 1), np.uint16), 0, 60_000, (52, 52)),
        (Box(0, 65_535, (20, 20, 1), np.uint16), 100, 900, (52, 52)),
        (Box(-128, 127, (3, 20, 20), np.int8), -128, 127, (3, 52, 52)),
        (Box(0, 1, (20, 20), bool), False, True, (52, 52)),
        (Box(0, 1, (20, 20), np.float16), 0, 1, (52, 52)),
        (Box(-INF, INF, (20, 20, 3)), -2, 2, (3, 52, 52)),
        (Box(0, INF, (70, 70), np.float64), 0, 1e12, (70, 70)),
        (Box(0, np.tile(np.float32([1, 255, 5000]), (20, 20, 1))), 0, [1, 255, 5000], (3, 52, 52)),
        (Box(0, 255, (20, 20, 4), np.uint8), 0, [255, 255, 255, 1], (4, 52, 52)),
        (Box(0, 255, (20, 20, 12), np.uint8), 0, 255, (12, 52, 52)),
        (Box(0, 255, (6, 20, 20), np.uint8), 0, 255, (6, 52, 52)),
        (Box(0, 255, (4, 90, 90, 3), np.uint8), 0, 255, (12, 84, 84)),
        (Box(0, 255, (1, 3, 20, 20), np.uint8), 0, 255, (3, 52, 52)),
    ],
)
def test_every_channel_of_a_valid_picture_can_be_seen(toy, space, dark, lit, shape):
    first, second = frames_by_coin(toy(space, lamp(space.shape, dark, lit, space.dtype)))
    assert first.shape == shape
    assert (second.astype(int) - first).min() > 100


def test_stacked_colour_frames_keep_their_rows_and_columns(toy):
    stack = np.zeros((2, 60, 70, 3), np.uint8)
    stack[1, 5, 9, 2] = 255
    _, frame = frames_by_coin(toy(Box(0, 255, stack.shape, np.uint8), lambda coin: stack * coin))
    assert np.argwhere(frame).tolist() == [[5, 5, 9]]


@pytest.mark.parametrize(("shape", "size"), [((64, 64, 3), "small"), ((57, 83), "original")])
def test_the_learner_and_the_actors_see_a_picture_to_its_last_pixel(toy, shape, size):
    picture = np.zeros(shape, np.uint8)
    picture[-1, -1] = 255
    game = toy(Box(0, 255, shape, np.uint8), lambda coin: picture * coin)
    architecture = architecture_for(resolve_settings({"game": game, "network": size}))
    network, (dark, lit) = QNetwork(architecture), frames_by_coin(game)
    inputs = network.inputs(torch.tensor(np.array([[dark] * 4, [dark, dark, lit, lit]])))
    blank, seen = network.infer(inputs, torch.tensor([0, 0])).numpy()
    assert (blank != seen).any()
    policy = Policy(architecture, network.arrays())
    policy.begin(dark)
    policy.observe(0, lit)
    policy.observe(0, lit)
    assert [int(each.max()) for each in policy.seen_frames()] == [0, 0, 255, 255]
    assert policy.q_values() == pytest.approx(seen, abs=1e-6)


def test_ranges_can_be_given_as_flags():
    line = "train --observation-ranges 0 -2 2 --observation-ranges 3 0 0.5"
    settings = app.parse_args(line.split(), exit_on_error=False)[1].arguments["settings"]
    assert settings.observation_ranges == [(0, -2, 2), (3, 0, 0.5)]


def test_ranges_that_are_not_the_games_or_the_weights_own_are_refused(toy):
    with pytest.raises(UserError, match="no value 4"):
        hotlap.make_environment("CartPole-v1", observation_ranges=[(4, 0, 1)])
    game = toy(Box(0, 255, (20, 20)), lamp((20, 20), 0, 1, float))
    with pytest.raises(UserError, match="no channel 1"):
        hotlap.make_environment(game, observation_ranges=[(1, 0, 1)])
    with pytest.raises(UserError, match="observation_ranges"):
        facts_of(resolve_settings({"game": game})).check_fits(architecture_for(Settings(game=game)))


def test_a_picture_that_outgrows_its_measured_range_is_not_clipped(toy):
    space = Box(0, 255, (20, 20), np.uint8)
    reader = hotlap.make_environment(toy(space, lamp((20, 20), 0, 2, np.uint8))).reader
    greys = [int(reader.read(np.full((20, 20), n, np.uint8))[0, 0]) for n in (0, 2, 3, 6, 50, 255)]
    assert all(a < b for a, b in itertools.pairwise(greys))


def test_a_table_whose_columns_have_their_own_units_is_a_vector(toy):
    units = np.geomspace(0.01, 1000, 16, dtype=np.float32)
    game = toy(Box(-INF, INF, (24, 16)), lambda coin: np.tile(units * (1 + coin), (24, 1)))
    assert hotlap.make_environment(game).observation_space.shape == (384,)
    assert hotlap.make_environment(game, observations="pictures").observation_space.shape == (
        52,
        52,
    )


@pytest.mark.parametrize(
    ("space", "low", "high"),
    [
        (Box(-5000, 5000, (1,)), 0, 1),
        (Box(-1, 1, (1,)), 0, 0.001),
        (Box(-INF, INF, (1,)), 0, 1e-5),
        (Box(-INF, INF, (1,), np.float64), -3e7, 5e8),
        (Box(0, 2**40, (1,), np.int64), 0, 2**39),
        (Box(300, 301, (1,)), 300, 301),
    ],
)
def test_the_learner_and_the_actors_read_any_valid_number_at_one_handy_size(toy, space, low, high):
    game = toy(space, lamp(1, low, high, space.dtype))
    frames, architecture = frames_by_coin(game), architecture_for(resolve_settings({"game": game}))
    network = QNetwork(architecture)
    inputs = network.inputs(torch.tensor(np.array(frames))[:, None])
    assert inputs[1] - inputs[0] > 0.5
    assert inputs.abs().max() < 2
    policy = Policy(architecture, network.arrays())
    for frame, values in zip(frames, network.infer(inputs, torch.tensor([-1, -1])), strict=True):
        policy.begin(frame)
        assert policy.q_values() == pytest.approx(values.numpy(), abs=1e-5)


@pytest.mark.parametrize(
    ("space", "observation", "message"),
    [
        (
            Box(0, 255, (30, 40, 3), np.uint8),
            np.zeros((40, 30, 3)),
            r"\(30, 40, 3\).*\(40, 30, 3\)",
        ),
        (
            Box(0, 255, (3, 30, 30), np.uint8),
            np.zeros((30, 30, 3)),
            r"\(3, 30, 30\).*\(30, 30, 3\)",
        ),
        (Box(0, 1, (20, 20)), np.full((20, 20), 255, np.uint8), "0 to 1 .*255 to 255"),
        (Box(0, 255, (20, 20)), np.full((20, 20), np.nan), "not finite"),
        (Box(0, 1, (3,)), np.zeros(1), r"\(3,\).*\(1,\)"),
        (Box(0, 1, (2,)), np.array([0, 640]), "0 to 1 for value 1.*640"),
        (Box(-INF, INF, (1,), np.float64), np.array([1e300]), r"float32.*1e\+300"),
        (Box(0, 1, (2,)), None, r"\(2,\).*None"),
        (spaces.Discrete(3), -1, r"Discrete\(3\).*-1"),
        (spaces.MultiDiscrete([2, 2]), [2, 0], r"MultiDiscrete.*\[2, 0\]"),
        (spaces.Dict(x=spaces.Discrete(2)), {"y": 0}, r"\['x'\].*'y'"),
    ],
)
def test_a_space_that_its_values_contradict_is_refused_with_both(toy, space, observation, message):
    with pytest.raises(UserError, match=message):
        resolve_settings({"game": toy(space, lambda coin: observation)})


def test_settings_that_say_nothing_of_the_values_take_the_space_at_its_word(toy):
    """As those of a stored run may. Its network has learnt from these very frames."""
    game = toy(Box(0, 255, (20, 20), np.uint8), lamp((20, 20), 5, 5, np.uint8))
    assert open_environment(Settings(game=game)).reset()[0].max() == 5
    game = toy(Box(-INF, INF, (20, 20)), lamp((20, 20), 5, 5, np.float32))
    assert open_environment(Settings(game=game)).reset()[0].tolist() == [5] * 400
    assert not architecture_for(Settings(game="Taxi-v4")).action_masks
    assert resolve_settings({"game": "Taxi-v4"}).action_masks


@pytest.mark.parametrize(
    ("space", "count"),
    [
        (spaces.MultiBinary(3), 8),
        (spaces.MultiBinary([2, 2]), 16),
        (spaces.MultiDiscrete([3, 2], start=[-1, 4]), 6),
        (spaces.MultiDiscrete([[2, 3], [1, 2]]), 12),
        (spaces.Tuple([spaces.Discrete(2, start=1), spaces.MultiBinary(2)]), 8),
        (spaces.Dict(steer=spaces.Discrete(3), fire=spaces.Discrete(2)), 6),
    ],
)
def test_several_choices_are_played_as_their_combinations(toy, space, count):
    played = []
    game = GymnasiumGame(toy(actions=space, pay=lambda _, action: played.append(action) or 0))
    game.reset()
    for action in range(game.action_space.n):
        game.step(action)
    assert len(set(map(repr, played))) == len(set(game.action_names)) == count
    assert all(map(space.contains, played))


@pytest.mark.parametrize(
    ("space", "message"),
    [(spaces.MultiBinary(12), "4,096 choices.*ActionWrapper"), (Box(0, 1), "DiscretizeAction")],
)
def test_other_actions_are_refused_with_a_way_to_wrap_them(toy, space, message):
    with pytest.raises(UserError, match=message):
        GymnasiumGame(toy(actions=space))


@pytest.mark.parametrize(
    ("space", "mask", "allowed"),
    [
        (spaces.Discrete(3, start=7), [True, False, True], [7, 9]),
        (spaces.Discrete(3, start=7), np.zeros(3), [7]),
        (spaces.Discrete(2), None, [0, 1]),
        (spaces.MultiDiscrete([2, 3]), (np.int8([0, 1]), np.int8([1, 0, 1])), [[1, 0], [1, 2]]),
        (spaces.MultiDiscrete([2, 3]), np.array([0, 1, 1, 0, 1]), [[1, 0], [1, 2]]),
        (spaces.MultiDiscrete([2, 3]), np.array([[0, 1, 0], [1, 0, 0]]), [[0, 1], [1, 0]]),
        (spaces.MultiBinary(3), np.int8([0, 1, 2]), [[0, 1, 0], [0, 1, 1]]),
        (spaces.MultiBinary(2), np.array([True, False]), [[0, 0], [1, 0]]),
        (spaces.MultiBinary(2), [1, 1, 0, 1], [[0, 1], [1, 1]]),
    ],
)
def test_masks_are_read_in_each_usual_form(space, mask, allowed):
    actions = Actions(space, "game")
    numbers = np.flatnonzero(actions.allowed(mask))
    assert np.array([actions.for_game(each) for each in numbers]).tolist() == allowed


@pytest.mark.parametrize(
    ("space", "mask"),
    [
        (spaces.Discrete(3), [1, 1]),
        (spaces.Discrete(3), [0, 1, 2]),
        (spaces.MultiBinary(2), [1, 0]),
    ],
)
def test_a_mask_that_could_be_misread_is_refused(space, mask):
    with pytest.raises(UserError, match="action mask"):
        Actions(space, "game").allowed(mask)


def mask_of(coin):
    return np.int8([coin, 1 - coin, coin, 1 - coin])


class WithMethod(Toy):
    def action_masks(self):
        return mask_of(self.coin)


@pytest.mark.parametrize(
    "parts",
    [
        {"info": lambda coin: {"action_mask": mask_of(coin)}},
        {"kind": WithMethod},
        {
            "space": spaces.Dict(action_mask=spaces.MultiBinary(4)),
            "show": lambda coin: {"action_mask": mask_of(coin)},
        },
    ],
)
@pytest.mark.parametrize("scout_hold_steps", [0, 50])
def test_exploring_and_greedy_play_obey_a_mask_wherever_it_is_given(toy, parts, scout_hold_steps):
    game = toy(actions=spaces.Discrete(4), pay=lambda coin, action: mask_of(coin)[action], **parts)
    architecture = architecture_for(settings := resolve_settings({"game": game}))
    policy = Policy(architecture, QNetwork(architecture).arrays())
    rollout = Rollout(open_environment(settings), policy, [0], scout_hold_steps)
    rollout.play(800, epsilon=0.5, stop_after_episode=False)
    chunk = rollout.take_chunk()
    assert [each.score for each in chunk["episodes"]] == [8] * 100
    assert set(chunk["actions"]) == {-1, 0, 1, 2, 3}
    policy.begin(np.zeros(architecture.frame_shape, np.float32))
    with pytest.raises(UserError, match="action masks"):
        policy.act()


@pytest.mark.parametrize("reward", [np.float32([2]), np.array([[2]]), [2], torch.tensor([2.0])])
def test_a_reward_of_one_number_counts_in_any_container(toy, reward):
    game = GymnasiumGame(toy(pay=lambda *_: reward))
    game.reset()
    assert game.step(0)[1] == 2


@pytest.mark.parametrize("reward", [1e39, -1e39, 10**400, np.nan, None, np.ones(2)])
def test_a_reward_that_the_replay_cannot_store_is_refused(toy, reward):
    game = GymnasiumGame(toy(pay=lambda *_: reward))
    game.reset()
    with pytest.raises(UserError, match="reward"):
        game.step(0)


def test_a_race_whose_penalty_is_beyond_float32_stops_and_loses_no_chunk():
    race = open_environment(Settings(off_centre_penalty=1e300))
    architecture = Architecture(network="small", frame_shape=(58, 84), actions=5)
    rollout = Rollout(race, Policy(architecture), [0])
    with pytest.raises(UserError, match=r"reward.*float32"):
        rollout.play(32, epsilon=1, stop_after_episode=False)


def notes_on(game):
    return " ".join(check_by_playing(hotlap.make_environment(game)))


def test_the_checks_say_what_random_play_never_saw_and_nothing_of_a_sound_game(toy):
    assert notes_on(toy()) == notes_on("CartPole-v1") == notes_on("banana") == ""
    assert "reward never changed" in notes_on(toy(pay=lambda *_: 0))
    assert "picture never changed" in notes_on(
        toy(Box(0, 1, (20, 20)), lamp((20, 20), 0, 0, float))
    )
    assert "ignores its seed" in notes_on(toy(Box(0, 1), lambda _: random.SystemRandom().random()))


def test_a_run_needs_only_the_relative_files_that_its_own_game_reads(toy, tmp_path, monkeypatch):
    def show(coin):
        Path("diary").write_text(Path("map").read_text() + (tmp_path / "rules").read_text())
        return len(Path("diary").read_text())

    monkeypatch.chdir(tmp_path)
    for name in ("map", "rules"):
        Path(name).touch()
    assert resolve_settings({"game": toy(show=show)}).game_files == ["map"]
    assert resolve_settings({"game": toy()}).game_files is None


def test_an_unknown_game_says_how_to_name_ones_own():
    for name in ("Nowhere-v0", "CartPool-v1"):
        with pytest.raises(UserError, match="module:Id"):
            game_source(name)


@pytest.mark.parametrize(
    ("pay", "limit"),
    [
        (lambda coin, action: float(action == coin), 100),
        (lambda coin, action: 50.0 * (action == coin), 5000),
        (lambda coin, action: -7.0, 700),
    ],
)
def test_a_distribution_covers_what_the_game_pays(toy, pay, limit):
    settings = resolve_settings({"game": toy(pay=pay, limit=500), "recipe": "rainbow"})
    assert architecture_for(settings).value_limit == limit


@pytest.mark.parametrize(
    ("shape", "chosen", "gap"),
    [
        ((64, 84), {}, 0.6),
        ((64, 84, 3), {}, 0.6),
        ((63, 84), {}, 0),
        ((64, 84), {"recipe": "nature"}, 0),
        ((64, 84), {"network": "nature"}, 0),
        ((64, 84), {"masked": True}, 0),
    ],
)
def test_only_a_screen_has_the_defaults_that_were_tuned_on_screens(toy, shape, chosen, gap):
    space = spaces.Box(0, 255, shape, np.uint8)
    info = {"action_mask": np.ones(2, np.int8)} if chosen == {"masked": True} else {}
    game = toy(space, lambda coin: np.full(shape, 255 * coin, np.uint8), info=lambda _: info)
    settings = resolve_settings({"game": game} | ({} if info else chosen))
    assert (settings.action_gap, settings.centre_pictures) == (gap, bool(gap))
