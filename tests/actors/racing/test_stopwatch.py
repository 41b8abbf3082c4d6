import pytest

import hotlap
from actors.games.racing.game_clock import checked_game_time
from actors.games.racing.game_loader import load_game
from actors.games.racing.tapes import play_tape
from hotlap_core.errors import UserError
from tests.support import edited_game, variant


@pytest.mark.parametrize(("game", "track"), [("racer", "metro"), ("racer-pro", "lagoon")])
def test_times_agree_with_single_frames_and_with_the_games_own_lap_times(game, track):
    environment = hotlap.make_environment(game, inputs="ram")
    race, tape = environment.scripted_race(track).race, environment.tape
    emulator, own = environment._emulator, environment.game.tracks[track]
    digits = b"".join(w.to_bytes(2, "little") for w in emulator.read_words(0x0E90, 8)).hex()
    ends = [
        f"{digits[n + 1]}'{digits[n + 2 : n + 4]}\"{digits[n + 4 : n + 6]}" for n in range(0, 30, 6)
    ]
    assert [str(each) for each in environment.stopwatch.lap_ends] == ends
    assert (race.race_frames, race.game_time) == (own.reference_frames, own.reference_time)
    environment.reset(options={"track": track})
    frames = [play_tape(emulator, [buttons]) for buttons in tape]
    assert [each["finished"] > 0 for each in frames].index(True) + 1 == race.race_frames
    laps = [each["lap"] for each in frames]
    assert [laps.index(n) + 1 for n in range(1, 6)] == [
        sum(race.lap_frames[:n]) for n in range(1, 6)
    ]


def test_a_game_without_a_lap_counter_or_a_clock_is_timed_by_its_distance(racer, tmp_path):
    path = edited_game(tmp_path, "lap = {", "#")
    lines = tmp_path.joinpath(path).read_text().replace("finished = {", "#").replace("clock_", "#")
    tmp_path.joinpath(path).write_text(lines.replace("[rules]", "[rules]\nlaps = 2"))
    race = hotlap.make_environment(path, inputs="ram").scripted_race("meadow").race
    assert race.lap_frames == pytest.approx([711, 643], abs=1)
    assert (race.race_frames, race.game_time, race.lap_game_times) == (
        sum(race.lap_frames),
        None,
        [],
    )


@pytest.mark.parametrize("typed", ["1:57.96", "1'57\"96", " 01\u201957\u201d96", "1' 57'' 96"])
def test_a_record_is_read_as_people_type_it(typed):
    assert checked_game_time(typed) == "1'57\"96"


def test_a_bad_record_or_half_a_clock_is_named(tmp_path):
    with pytest.raises(UserError, match="Write a time on the game"):
        load_game(variant(tmp_path, '[tracks.mesa.records]\nMine = "117"'))
    with pytest.raises(UserError, match="lacks clock_seconds"):
        load_game(edited_game(tmp_path, "clock_seconds =", "#"))
    assert load_game("fzero").tracks["mute-city-1"].records["Human record"] == "1'57\"96"


def test_a_run_trains_and_evaluates_only_on_the_tracks_named(tmp_path):
    brief = {"inputs": "ram", "steps": 250, "step_limit": 20, "serial": True, "evaluation_share": 0}
    hotlap.train(run=tmp_path, track=["Dunes", "metro"], **brief)
    hotlap.resume(tmp_path, steps=300)
    assert "meadow" not in (tmp_path / "episodes.csv").read_text()
    assert {race.track for race in hotlap.evaluate(tmp_path, episodes=4)} == {"dunes", "metro"}
    with pytest.raises(UserError, match="meadow"):
        hotlap.train(run=tmp_path / "other", track="medow")
