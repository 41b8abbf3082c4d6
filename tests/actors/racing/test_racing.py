from collections import Counter
from itertools import accumulate

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import hotlap
from actors.games.racing.frames import preprocess
from actors.games.racing.game_file import View
from actors.games.racing.starts import Rotation
from actors.games.registry import open_environment
from hotlap.run.prepare import architecture_for
from hotlap.run.resolve_settings import resolve_settings
from hotlap_core.config.settings import Settings


def play(environment, choose):
    rewards = []
    while True:
        _, reward, terminated, truncated, info = environment.step(choose())
        rewards.append(reward)
        if terminated or truncated:
            return rewards, terminated, info["race"]


@pytest.mark.filterwarnings("error")
def test_the_environment_passes_gymnasiums_checker():
    environment = gymnasium.make("hotlap/Racer-v0").unwrapped
    check_env(environment)
    assert environment.observation_space == gymnasium.spaces.Box(0, 255, (58, 84), np.uint8)
    assert environment.action_space == gymnasium.spaces.Discrete(5)


def test_starts_rotate_over_the_training_tracks_only(racer):
    seen = [racer.reset(seed=0)[1], *(racer.reset()[1] for _ in range(8))]
    assert [(info["track"], info["start"]) for info in seen] == [
        (track, start) for start in range(3) for track in ("meadow", "canyon", "metro")
    ]


def test_a_track_whose_episodes_end_early_still_gets_its_share_of_the_steps():
    rotation, lengths = Rotation(["easy", "hard"]), {"easy": 900, "hard": 60}
    starts = Counter()
    for _ in range(96):
        track, start = rotation.next_start()
        starts[track, start] += 1
        for _ in range(lengths[track]):
            rotation.count_step(track)
    assert starts == {(t, s): {"easy": 2, "hard": 30}[t] for t in lengths for s in range(3)}


def test_two_environments_in_one_process_do_not_disturb_each_other(racer):
    actions = np.random.default_rng(0).integers(3, size=20)
    racer.reset(seed=0)
    alone = [racer.step(action)[0] for action in actions]
    other = open_environment(Settings())
    racer.reset(seed=0)
    other.reset(seed=1)
    for action, expected in zip(actions, alone, strict=True):
        other.step(4)
        assert np.array_equal(racer.step(action)[0], expected)


def test_training_ends_under_three_quarters_power_but_a_race_goes_on_to_the_wreck(racer):
    racer.reset(seed=0)
    _, terminated, episode = play(racer, lambda: 0)
    assert terminated
    assert 1300 < episode.lowest_power < 1536
    racer.reset(options={"track": "Meadow"})
    _, terminated, episode = play(racer, lambda: 0)
    assert terminated
    assert episode.lowest_power < 0


def test_a_car_that_gets_nowhere_is_truncated(racer):
    racer.reset(seed=0)
    wiggle = iter([3, 4] * 100)
    _, terminated, episode = play(racer, lambda: next(wiggle))
    assert (terminated, episode.steps) == (False, racer.game.rules.patience_steps)


def test_a_clean_race_earns_its_length_under_the_lap_time_reward(racer):
    track = racer.game.tracks["metro"]
    racer.reset(options={"track": "metro"})
    rewards, terminated, episode = play(racer, racer.scripted_actions().__next__)
    assert (terminated, episode.race_frames) == (True, track.reference_frames)
    assert min(rewards) > 0
    for_distance = sum(rewards) - 2 * racer.values["speed"] / 2113
    assert for_distance == pytest.approx(
        0.1 * 5 * racer.progress.line.length / (4 * 2113 / 256), rel=0.02
    )


def test_a_frame_is_the_grey_ground_whatever_the_low_colour_bits():
    picture = np.full((224, 256, 3), (248, 0, 0), np.uint8)
    picture[:48] = 255
    picture[48:, 128:] = (0, 0, 248)
    frame = preprocess(picture, View())
    assert frame.shape == (58, 84)
    assert (frame[:, :42] == 74).all()
    assert (frame[:, 42:] == 28).all()
    assert np.array_equal(preprocess(picture | 7, View()), frame)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trak": "metro"}, "Did you mean 'track'"),
        ({"start": 1}, "needs a 'track'"),
        ({"track": "metro", "start": 3}, "from 0, the grid, to 2"),
    ],
)
def test_a_reset_option_is_never_ignored(racer, options, message):
    with pytest.raises(hotlap.UserError, match=message):
        racer.reset(options=options)
    with pytest.raises(hotlap.UserError, match="no reset options"):
        gymnasium.make("hotlap/Banana-v0").reset(options=options)


@pytest.mark.parametrize(("game", "track"), [("racer", "meadow"), ("racer-pro", "lagoon")])
def test_a_distributions_default_range_holds_every_return_of_a_fast_race(game, track):
    environment = hotlap.make_environment(game, step_limit=600)
    environment.reset(options={"track": track})
    rewards, *_ = play(environment, environment.scripted_actions().__next__)
    for discount in (0.9, 0.95, 0.99):
        chosen = {"game": game, "recipe": "rainbow", "discount": discount}
        limit = architecture_for(resolve_settings(chosen)).value_limit
        returns = list(
            accumulate(reversed(rewards), lambda later, now, d=discount: now + d * later)
        )
        assert 0.25 * limit < max(returns) < limit
