"""Cartridges whose checkpoint changes some frames before or after their lap."""

import math
from dataclasses import replace

import pytest

from actors.games.racing import environment
from actors.games.racing.centre_line import Place
from actors.games.racing.from_settings import open_race
from actors.games.racing.full_check import check_race
from actors.games.racing.progress import Progress
from cartridge.pro.build import build_rom
from cartridge.pro.courses import COURSES
from hotlap.run.resolve_settings import resolve_settings
from hotlap_core.errors import UserError
from tests.support import needs_cc65, quick_and_long, variant

pytestmark = needs_cc65
TRACK = "lagoon"
DELAYS = [frames for frames in range(-8, 9) if frames]


class LapPlusCheckpoint(Progress):
    """The obvious sum, which trusts the two counters to change together."""

    def update(self, values):
        super().update(values)
        line, checkpoint = self.line, values["checkpoint"]
        begins = line.distance(Place(checkpoint, 0))
        into_segment = math.remainder(self.distance - begins, line.length)
        self.distance = self.measured = values["lap"] * line.length + begins + into_segment


def settings_for(folder, frames, rules=""):
    """At 8.2 units a frame, and with the gates tested a frame before the line is."""
    units = round(8.2 * (frames - 1))
    courses = [replace(each, last_checkpoint_units=units) for each in COURSES[:2]] + [*COURSES[2:]]
    (folder / "late.sfc").write_bytes(build_rom(courses))
    one_track = "tracks.harbour.training = false\ntracks.mesa.training = false\n"
    game = variant(folder, one_track + rules)
    return resolve_settings({"game": game, "rom": folder / "late.sfc", "any_rom": True})


def scripted_race(settings):
    """The result, and the frames from each change of lap to the checkpoint's."""
    environment, seen = open_race(settings), []
    environment.reset(options={"track": TRACK})
    emulator, hold = environment._emulator, environment._emulator.hold

    def frame_by_frame(buttons, frames):
        for _ in range(frames):
            seen.append((result := hold(buttons, 1))[1])
        return result

    emulator.hold = frame_by_frame
    for action in environment.scripted_actions():
        if race := environment.step(action)[-1].get("race"):
            break
    laps = [at for at in range(1, len(seen)) if seen[at]["lap"] > seen[at - 1]["lap"]]
    wraps = [
        at for at in range(1, len(seen)) if seen[at]["checkpoint"] < seen[at - 1]["checkpoint"]
    ]
    return race, [wrap - lap for lap, wrap in zip(laps, wraps, strict=False)]


@pytest.mark.parametrize("frames", quick_and_long([-8], DELAYS))
def test_a_race_finishes_with_the_same_laps(tmp_path, frames):
    race, delays = scripted_race(settings_for(tmp_path, frames))
    assert frames in delays
    assert race.finished
    assert race.laps == pytest.approx(5.012, abs=0.003)


@pytest.mark.parametrize("frames", quick_and_long([8], DELAYS))
def test_check_fails_a_referee_that_adds_the_two_counters(tmp_path, monkeypatch, capsys, frames):
    monkeypatch.setattr(environment, "Progress", LapPlusCheckpoint)
    # A gap of under four frames can fall between two steps, so then a step is one frame.
    every_frame = "rules = { frames_per_step = 1, step_limit = 18000, patience_steps = 360 }"
    settings = settings_for(tmp_path, frames, every_frame * (abs(frames) < 4))
    with pytest.raises(UserError, match="failed"):
        check_race(settings, tmp_path / "sheet.png")
    said = capsys.readouterr().out
    assert "the distance jumps by" in said
    assert ("cut off as stalled" in said) == (frames > 0)
