import numpy as np
import pytest

import hotlap
from actors.games.racing.demos import record_demos
from actors.games.racing.driver import Driver
from actors.games.racing.from_settings import emulator_opener, game_for
from actors.games.racing.movies import movie_bytes
from actors.games.racing.progress import Progress
from actors.games.racing.start_files import StartFile
from actors.games.racing.starts import Starts
from actors.games.racing.tapes import Recorder, nearest_action, play_tape
from hotlap.run.demos import stored_demos
from hotlap.run.prepare import architecture_for
from hotlap.run.resolve_settings import resolve_settings
from hotlap_core.config.settings import Settings
from hotlap_core.errors import UserError
from hotlap_core.storage.weight_files import DEMOS_GROUP, write_weights
from hotlap_core.transport.messages import FIRST, MIDDLE, TERMINATED, TRUNCATED
from replay_service.demos import Demos
from replay_service.replay import NO_ROW, Replay
from tests.hotlap.commands import Command, rows_of, summary_of
from tests.support import ROM


def save_race(path, track, steps, wait_frames=0, coasting=0):
    """As `hotlap play` saves one. Returns the actions that were meant, and the race's frames."""
    game = game_for(Settings())
    emulator = emulator_opener(Settings(), game)()
    _, grid, line = (starts := Starts(game, emulator)).find(track, 0)
    starts.menus.power_on()
    values = play_tape(recorder := Recorder(emulator), [*grid.tape, ()])
    progress, driver = Progress(line, game.rules, values), Driver(game, track, game.actions)
    recorder.hold((), 1 + wait_frames)
    names, began = [], len(recorder.tape)
    while len(names) < steps and not values["finished"]:
        names.append(name := driver.choose(progress, values))
        lifts = values["speed"] > (1 - coasting) * game.rules.top_speed and coasting
        buttons = [each for each in game.actions[name] if not (lifts and each == "B")]
        progress.update(values := recorder.hold(buttons, 4)[1])
    if path.suffix == ".bk2":
        path.write_bytes(movie_bytes(recorder.tape, game.name, ROM.read_bytes(), "A player"))
    else:
        path.write_text(StartFile.of(game.name, recorder.tape).as_toml())
    return [list(game.actions).index(name) for name in names], len(recorder.tape) - began


@pytest.mark.parametrize("wait_frames", [0, 1, 2, 43])
def test_a_saved_race_begins_as_the_car_leaves_the_grid_of_its_own_track(tmp_path, wait_frames):
    meant, _ = save_race(path := tmp_path / "my räce.toml", "canyon", 150, wait_frames)
    demos = record_demos(Settings(demos=[path]))
    assert demos["marks"].tolist() == [FIRST, *[MIDDLE] * (len(demos["marks"]) - 2), TRUNCATED]
    assert 148 <= demos["taught"].sum() == len(demos["marks"]) - 1 <= 150
    agreements = (np.mean(demos["actions"][1:141] == meant[lag : lag + 140]) for lag in (0, 1))
    assert max(agreements) > 0.75
    # On another track's line, the car would not seem to make progress.
    assert demos["rewards"][-80:].mean() == pytest.approx(0.1, abs=0.02)


def test_what_follows_the_finish_is_left_out(tmp_path):
    _, frames = save_race(path := tmp_path / "race.toml", "meadow", 2000)
    path.write_text(path.read_text().removesuffix("]\n") + "{ buttons = [], frames = 400 }]")
    marks = record_demos(Settings(demos=[path], inputs="ram"))["marks"]
    assert (len(marks), marks[-1]) == (pytest.approx(frames / 4, abs=2), TERMINATED)


def test_a_movie_teaches_what_the_same_buttons_in_a_start_file_do(tmp_path):
    for name in ("race.toml", "race.bk2"):
        save_race(tmp_path / name, "metro", 40, wait_frames=5)
    saved, filmed = (
        record_demos(Settings(demos=each)) for each in sorted(tmp_path.iterdir())[::-1]
    )
    for name in ("frames", "actions", "rewards"):
        np.testing.assert_equal(filmed[name][:39], saved[name][:39])


def test_a_persons_buttons_count_as_the_action_most_like_them():
    actions = [("B",), ("B", "Left"), ("B", "Right")]
    for left_frames, action in ((1, 0), (3, 1)):
        presses = [("Left", "X")] * left_frames + [()] * (4 - left_frames)
        assert nearest_action(presses, actions) == action


@pytest.mark.parametrize(
    ("demos", "message"),
    [
        ("nowhere.toml", "nowhere.toml"),
        ("scriptd", "takes 'scripted', a .bk2"),
        ("standing.toml", "never leaves the grid"),
        ("unseen.toml", "never leaves the grid"),
    ],
)
def test_a_bad_demonstration_is_refused_before_a_run_is_made(tmp_path, monkeypatch, demos, message):
    monkeypatch.chdir(tmp_path)
    if demos == "standing.toml":
        save_race(tmp_path / demos, "meadow", 0, wait_frames=60)
    if demos == "unseen.toml":
        save_race(tmp_path / demos, "glacier", 30)
    with pytest.raises(UserError, match=message):
        hotlap.train(demos=demos, run="run", serial=True)
    assert not (tmp_path / "run").exists()


def test_only_a_race_that_the_driver_can_drive_takes_its_demonstrations():
    with pytest.raises(UserError, match="--demos is only for races"):
        resolve_settings({"game": "CartPole-v1", "demos": "scripted"})
    with pytest.raises(UserError, match="needs actions called"):
        record_demos(Settings(demos=" Scripted", drop_actions=["left"]))


def test_demonstrations_fill_a_fading_share_of_batches_and_take_no_priorities(tmp_path):
    settings = resolve_settings({"demos": "scripted", "inputs": "both", "n_step": 1})
    architecture, columns = architecture_for(settings), record_demos(settings)
    assert (columns["marks"] == FIRST).sum() == 3
    assert 0.8 < columns["taught"].mean() < 0.95
    # Each step's reward says whether it was taught, and the agent's own are apart from both.
    columns["rewards"] = columns["taught"].astype(np.float32)
    name = write_weights(tmp_path, DEMOS_GROUP, architecture, {DEMOS_GROUP: columns})
    demos, replay = Demos(tmp_path / name, settings), Replay(settings, architecture)
    replay.append(columns | {"rewards": columns["rewards"] - 5}, NO_ROW)
    for steps, count in ((0, 16), (5_000, 8), (10_000, 0), (10**9, 0)):
        drawn = demos.draw_beside(replay, 6, steps, np.random.default_rng(0))
        assert drawn["frames"].shape[:3] == drawn["vectors"].shape[:3] == (6, 2, 32)
        assert (drawn["returns"] >= 0).sum(axis=1).tolist() == [count] * 6
        np.testing.assert_equal(drawn["taught"], drawn["returns"].clip(0))
        weights, shown = replay.weights(), drawn["rows"][drawn["returns"] >= 0]
        replay.prioritize(shown, np.full(len(shown), 9, np.float32))
        np.testing.assert_equal(replay.weights(), weights)


def test_a_run_keeps_its_demonstrations_and_records_damaged_ones_again(tmp_path):
    save_race(path := tmp_path / "race.toml", "meadow", 60)
    run, brief = tmp_path / "run", {"inputs": "ram", "step_limit": 40, "evaluation_share": 0}
    hotlap.train(demos=path, run=run, serial=True, steps=220, **brief)
    (kept := stored_demos(run)).write_bytes((whole := kept.read_bytes())[:-9])
    hotlap.resume(run, steps=230)
    assert stored_demos(run).read_bytes() == whole
    path.unlink()
    assert hotlap.resume(run, steps=240).env_steps == 240


@pytest.mark.long
def test_the_scripted_driver_teaches_every_track_in_6000_steps_under_ray(tmp_path):
    flags = "--demos", "scripted", "--steps", 6000, "--seed", 7, "--run", tmp_path
    with Command("train", *flags) as command:
        command.finish()
    assert summary_of(tmp_path)["env_steps"] == 6000
    assert sum(race.finished for race in hotlap.evaluate(tmp_path, episodes=6)) >= 5


@pytest.mark.long
def test_the_agent_ends_quicker_than_a_slow_teacher(tmp_path):
    tracks = {name: tmp_path / f"{name}.bk2" for name in ("meadow", "canyon", "metro")}
    teachers = {name: save_race(path, name, 3000, coasting=0.2)[1] for name, path in tracks.items()}
    chosen = {"steps": 15_000, "inputs": "ram", "evaluation_share": 0, "serial": True}
    hotlap.train(demos=[*tracks.values()], run=tmp_path / "run", **chosen)
    for race in hotlap.evaluate(tmp_path / "run", episodes=3):
        assert race.race_frames < 0.92 * teachers[race.track]


@pytest.mark.long
def test_a_movie_of_a_slow_race_brings_the_first_finish_sooner(tmp_path):
    movie = tmp_path / "slow.bk2"
    assert save_race(movie, "metro", 3000, coasting=0.2)[1] > 4500

    def steps_to_finish(name, **chosen):
        brief = {"steps": 6000, "serial": True, "evaluation_share": 0, "seed": 21}
        hotlap.train(run=tmp_path / name, track="metro", **brief, **chosen)
        rows = rows_of(tmp_path / name, "episodes.csv")
        return min(
            [int(row["env_steps"]) for row in rows if row["finished"] in ("1", "True")] or [6001]
        )

    taught, alone = steps_to_finish("taught", demos=movie), steps_to_finish("alone")
    assert taught < alone
