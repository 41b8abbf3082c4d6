import json

import pytest
from PIL import Image

import hotlap
from actors.emulators.snes9x import Snes9x
from actors.games.racing.full_check import check_race
from actors.games.racing.watch_variables import watch_variables
from hotlap.run.resolve_settings import resolve_settings
from hotlap_core.errors import UserError
from tests.support import PRO_ROM, ROM, edited_game, quick_and_long, variant


def test_the_cartridge_passes_and_every_start_is_on_the_sheet(tmp_path, capsys):
    check_race(resolve_settings({}), tmp_path / "sheet.png")
    lines = capsys.readouterr().out.splitlines()
    assert {line.split()[0] for line in lines} == {"ok"}
    assert any("steps/s" in line for line in lines)
    assert Image.open(tmp_path / "sheet.png").size == (3 * 256, 5 * 190)


@pytest.mark.parametrize(
    ("address", "wrong", "suspect"),
    [
        ("0x0B20", "0x0B22", "Check speed"),
        ("0x00C9", "0x00CB", "Check power"),
        ("0x0B90", "0x0B92", "Check x, y"),
        ("0x1400", "0x1500", "checkpoints_y"),
        ("0x00C3, mask = 0x40", "0x0D40, mask = 0x40", "Check destroyed"),
    ],
)
def test_a_wrong_address_stops_training_before_it_starts(tmp_path, address, wrong, suspect):
    with pytest.raises(UserError, match=suspect):
        hotlap.train(edited_game(tmp_path, address, wrong), run=tmp_path / "run", serial=True)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0x0BD0", "0x0BD2", "No action changes the heading"),
        ("heading_per_turn = 0xC000", "heading_per_turn = 0x4000", "degrees off its heading"),
        ("first_row = 48\nlast_row = 223", "first_row = 0\nlast_row = 6", "picture stands still"),
        ('0x00C9, type = "s16" }', '0x00AD, type = "u8" }', "Power never fell"),
    ],
)
def test_check_names_what_does_not_respond(tmp_path, capsys, old, new, message):
    with pytest.raises(UserError, match="failed"):
        check_race(
            resolve_settings({"game": edited_game(tmp_path, old, new)}), tmp_path / "sheet.png"
        )
    assert message in capsys.readouterr().out


def test_every_state_is_checked_and_with_states_broken_menus_are_not(racer, tmp_path):
    states = [tmp_path / "good.state", tmp_path / "worn.state"]
    states[0].write_bytes(racer.starts.find("meadow", 0)[1].state)
    emulator = Snes9x(ROM.read_bytes(), {})
    emulator.load_file(states[0])
    emulator.hold(("B",), 220)
    states[1].write_bytes(emulator.save())
    game = edited_game(tmp_path, "scene = 2 }", "scene = 9 }")
    check_race(resolve_settings({"game": game, "start": states[:1]}), tmp_path / "sheet.png")
    with pytest.raises(UserError, match="At the start 'worn' power is under 75%"):
        hotlap.train(game, start=states, run=tmp_path / "run", serial=True)


def test_a_run_says_when_the_grid_serves_for_starts_out_of_reach(tmp_path, capsys):
    game = edited_game(tmp_path, "\nleft = [", "\nport = [")
    hotlap.train(game, run=tmp_path / "run", steps=50, serial=True, evaluation_share=0)
    assert (
        "0 of 2 mid-track starts on metro, so the other episodes begin on the grid"
        in capsys.readouterr().out
    )


def test_watch_prints_the_variables_from_the_title_to_the_finish(capsys):
    watch_variables(resolve_settings({}))
    table, addresses = capsys.readouterr().out.split("\n\n")
    assert "x = 0x0B70, y = 0x0B90, speed = 0x0B20" in addresses
    header, *rows = (line.split() for line in table.splitlines())
    values = [dict(zip(header, row, strict=False)) for row in rows if row != header]
    assert {row["lap"] for row in values} >= {"-1", "0", "4"}
    assert {row["race_step"] for row in values} >= {"1", "2", "3"}


@pytest.mark.parametrize("emulator", quick_and_long(["snes9x"], ["snes9x", "bizhawk"]))
def test_f_zeros_file_passes_on_the_stand_in(tmp_path, capsys, bizhawk, emulator):
    chosen = {"game": "fzero", "rom": PRO_ROM, "any_rom": True, "bizhawk": bizhawk}
    check_race(resolve_settings(chosen | {"emulator": emulator}), tmp_path / "sheet.png")
    lines = capsys.readouterr().out.splitlines()
    assert {line.split()[0] for line in lines} == {"ok"}
    assert sum("5.0 laps" in line for line in lines) == 3
    report = json.loads(text := (tmp_path / "sheet.json").read_text())
    assert list(report["races"]) == ["mute-city-1", "big-blue", "sand-ocean"]
    assert len(text) < 20_000
    assert str(tmp_path) not in json.dumps(report["game"])


ONE_TRACK = 'replaces = "tracks"\ntracks.meadow.select.course = 0\n'


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("variables.finished = { address = 0x1F }", "stalled after 5.0 laps.* check finished"),
        ("variables.lap = { address = 0x1F }", "lap went from 0 to 0. Check variables.lap"),
        ("variables.checkpoint = { address = 0x1F }", "waypoint never changes"),
        ("variables.last_checkpoint = { address = 0x0D00, mask = 0x1F }", "checkpoint"),
        ("rules.step_limit = 500", "cut off at 500 steps.* Raise step_limit"),
        ("rules.target_speed = 9000\ntraining.reward = 'speed'", "reward is 0 at every step"),
    ],
)
def test_the_rehearsal_finds_what_would_spoil_training(tmp_path, capsys, change, message):
    settings = resolve_settings({"game": variant(tmp_path, ONE_TRACK + change, "racer")})
    with pytest.raises(UserError, match=message):
        check_race(settings, tmp_path / "sheet.png")
    assert "FAIL" in (tmp_path / "sheet.json").read_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("driver.steer_degrees = 99\ndriver.drift_degrees = 99", "crashed out of meadow after 0."),
        ('actions = { accelerate = "B", port = "Left", bend = ["B", "Left"] }', "needs actions"),
    ],
)
def test_if_no_driver_gets_round_it_says_what_was_not_checked(tmp_path, capsys, change, message):
    text = ONE_TRACK.replace(
        '"tracks"', '["tracks", "actions"]' if "port" in change else '"tracks"'
    )
    check_race(
        resolve_settings({"game": variant(tmp_path, text + change, "racer")}), tmp_path / "s.png"
    )
    [note] = (line for line in capsys.readouterr().out.splitlines() if "Not checked" in line)
    assert message in note
    assert "distance over the line" in note


def test_menus_that_fail_still_leave_a_file_for_the_bug_report(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(UserError, match="did not reach"):
        check_race(
            resolve_settings({"game": "fzero", "rom": ROM, "any_rom": True}), tmp_path / "s.png"
        )
    assert "did not reach mute-city-1" in (tmp_path / "s.json").read_text()
