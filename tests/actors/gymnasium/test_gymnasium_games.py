import contextlib

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from actors.games.gymnasium.environment import GymnasiumGame
from actors.games.gymnasium.observations import reader_for
from actors.games.registry import game_source
from hotlap.run.resolve_settings import resolve_settings
from hotlap_core.errors import UserError


def pictures(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


@pytest.mark.parametrize(
    ("space", "shape"),
    [
        (spaces.Box(-1, 1, (3,)), (3,)),
        (spaces.Box(-1, 1, ()), (1,)),
        (spaces.Discrete(7, start=2), (7,)),
        (spaces.Tuple([spaces.Discrete(3), spaces.MultiBinary(2)]), (5,)),
        (spaces.Dict(a=spaces.MultiDiscrete([2, 3]), b=spaces.Box(0, np.inf, (2,))), (7,)),
        (pictures(128), (128,)),
        (pictures(7, 7, 3), (147,)),
        (pictures(60, 70), (60, 70)),
        (pictures(32, 32, 1), (52, 52)),
        (pictures(210, 160, 3), (3, 84, 84)),
        (pictures(3, 64, 20), (3, 64, 52)),
        (spaces.Box(0, 1, (64, 64, 3)), (3, 64, 64)),
    ],
)
def test_each_kind_of_observation_becomes_a_frame_of_its_own(space, shape):
    reader = reader_for(space, "game")
    space.seed(0)
    frame = reader.read(observation := space.sample())
    assert frame.shape == shape
    assert reader.space.contains(frame)
    assert not (isinstance(observation, np.ndarray) and np.shares_memory(frame, observation))


def test_values_keep_their_meaning():
    assert reader_for(spaces.Discrete(3, start=5), "").read(6).tolist() == [0, 1, 0]
    bounded = spaces.Box(np.float32([-4, 0, -np.inf, 0, 0]), np.float32([2, 1e9, 1, 512, 0.25]))
    frame = reader_for(bounded, "").read(np.float32([-2, 7, -9, 128, 0.125]))
    assert frame.tolist() == [-2, 7, -9, 0.25, 0.5]
    picture = np.zeros((20, 100, 3), np.float32)
    picture[:10, :, 2] = 1
    frame = reader_for(spaces.Box(0, 1, picture.shape), "").read(picture)
    assert (frame[:2].max(), frame[2, :26].min(), frame[2, 26:].max()) == (0, 255, 0)


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (spaces.Text(5), "Text observations"),
        (spaces.Sequence(spaces.Discrete(2)), "Sequence observations"),
        (
            spaces.Dict(a=spaces.Text(5), b=spaces.Discrete(2)),
            r"Text observations at \['a'\].*FilterObservation",
        ),
        (spaces.Discrete(10**9), "1,000,000,000 values"),
    ],
)
def test_other_observations_are_refused_in_a_sentence(space, message):
    with pytest.raises(UserError, match=message):
        reader_for(space, "game")


def test_an_observation_that_is_not_finite_is_an_error():
    with pytest.raises(UserError, match="not finite"):
        reader_for(spaces.Box(-np.inf, np.inf, (1,)), "game").read(np.float32([np.nan]))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("cartpole", "CartPole-v1"),
        ("CartPole-v0", "CartPole-v0"),
        ("ale/enduro-v5", "ALE/Enduro-v5"),
        ("gymnasium.envs:acrobot-v1", "gymnasium.envs:Acrobot-v1"),
        ("hotlap/Banana-v0", "banana"),
        ("hotlap/FZero-v0", "fzero"),
    ],
)
def test_a_game_is_found_however_it_is_typed(typed, meant):
    assert game_source(typed) == meant


def test_defaults_go_by_the_kind_of_observation_and_ignore_bizhawk(monkeypatch):
    monkeypatch.setenv("HOTLAP_BIZHAWK", "/opt/BizHawk")
    games = ("CartPole-v1", "Acrobot-v1", "FrozenLake-v1", "ALE/Enduro-v5")
    *vectors, atari = (resolve_settings({"game": g}).model_dump(exclude={"game"}) for g in games)
    assert vectors == [vectors[0]] * 3
    assert (atari["batch_size"], atari["emulator"]) == (32, "snes9x")


def test_every_episode_has_a_limit_at_which_it_is_truncated():
    game = GymnasiumGame("CliffWalking-v1", step_limit=3)
    game.reset(seed=0)
    assert [game.step(0)[2:4] for _ in range(3)] == [(False, False), (False, False), (False, True)]
    assert (game.episode().steps, game.episode().score) == (3, -3)
    assert GymnasiumGame("CliffWalking-v1").step_limit == 27_000
    assert GymnasiumGame("CartPole-v1").step_limit == 500


def test_training_does_not_go_on_from_an_evaluations_seed():
    firsts = []
    for seed in (1, 2):
        game = GymnasiumGame("CartPole-v1")
        game.reset(seed=seed)
        firsts.append((game.begin_evaluation(None, (0, 0))[0].tolist(), game.reset()[0].tolist()))
    assert firsts[0][0] == firsts[1][0]
    assert firsts[0][1] != firsts[1][1]


def test_atari_skips_four_frames_and_clips_its_rewards_but_not_its_score():
    with contextlib.closing(GymnasiumGame("ALE/SpaceInvaders-v5")) as game:
        frame, before = game.reset(seed=0)
        steps = [game.step(1) for _ in range(150)]
        assert (frame.shape, frame.dtype) == ((84, 84), np.uint8)
        assert steps[-1][4]["episode_frame_number"] == before["episode_frame_number"] + 600
        assert {step[1] for step in steps} == {0, 1}
        assert game.episode().score >= 5 * sum(step[1] for step in steps)


def test_a_game_that_only_this_process_knows_says_how_to_share_it(tmp_path, monkeypatch):
    import hotlap

    spec = gymnasium.envs.registration.EnvSpec("Mine-v0", "actors.games.banana:Banana")
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    with pytest.raises(UserError, match="my_module:Mine-v0"):
        hotlap.train("Mine-v0", run=tmp_path)
