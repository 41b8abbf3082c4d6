import cmath
import math

import numpy as np
import pytest

from actors.emulators.base import Variable
from actors.games.racing.centre_line import direction, position
from actors.games.racing.game_loader import load_game
from actors.games.racing.progress import Progress
from cartridge.build import SHIPPED_ROM, UNITS_PER_PIXEL, build_rom
from cartridge.courses import COURSES
from cartridge.geometry import HALF_WIDTH_PIXELS
from tests.cartridge.console import BareConsole
from tests.support import needs_cc65, quick_and_long

GAME = load_game("racer")
ACTIONS = list(GAME.actions.values())
# F-Zero's addresses that the game file has no use for.
MORE = {
    "in_race": Variable(address=0x50),
    "minutes": Variable(address=0xC0),
    "seconds": Variable(address=0xC1),
    "hundredths": Variable(address=0xC2),
    "road_direction": Variable(address=0xC5),
    "laps_done": Variable(address=0xF53),
    "progress": Variable(address=0x1162, type="s16"),
}


class Console(BareConsole):
    def __init__(self):
        super().__init__(GAME, GAME.variables | MORE)

    def hold(self, buttons, frames=4):
        return super().hold(buttons, frames)

    def drive(self):
        action = self._driver.choose(self.progress, self.values)
        self.progress.update(self.hold(GAME.all_actions[action]))
        return action

    @property
    def over(self):
        return self.values["finished"] or self.values["destroyed"]


@pytest.fixture(scope="module")
def console():
    return Console()


@needs_cc65
def test_the_source_rebuilds_the_shipped_rom_byte_for_byte():
    assert build_rom() == SHIPPED_ROM.read_bytes()


def test_the_scripted_driver_sets_the_reference_times_cleanly_with_all_five_actions(console):
    used = set()
    for name, track in GAME.tracks.items():
        console.grid(name)
        steps = 0
        while not console.over:
            used.add(console.drive())
            steps += 1
        values = console.values
        assert values["finished"], name
        assert (values["power"], values["lap"], values["laps_done"]) == (2048, 5, 5)
        assert values["progress"] == 1280
        assert 3000 <= 4 * steps - 4 < track.reference_frames <= 4 * steps <= 6000
        minutes, seconds, hundredths = (
            int(f"{values[part]:x}") for part in ("minutes", "seconds", "hundredths")
        )
        assert 60 * minutes + seconds + hundredths / 100 == pytest.approx(0.06 * steps, abs=0.06)
    assert used == set(GAME.actions)
    assert console.hold((), 200)["scene"] == 3
    assert console.values["in_race"] == 0


@pytest.mark.parametrize("track", quick_and_long(["meadow"], GAME.tracks))
def test_no_constant_action_and_no_random_play_finishes_a_lap(console, track):
    limit = GAME.rules.step_limit
    plays = [[action] * limit for action in range(5)]
    plays += [np.random.default_rng(seed).integers(5, size=limit) for seed in range(3)]
    for play in plays:
        console.grid(track)
        for step, action in enumerate(play):
            values = console.hold(ACTIONS[action])
            spinning_on_the_spot = step > 100 and values["speed"] == 0 and track != "dunes"
            if console.over or spinning_on_the_spot:
                break
        assert values["laps_done"] == 0


def test_a_hairpin_is_tighter_than_the_car_can_turn_under_throttle(console):
    console.grid("metro")
    while console.values["x"] < 1300:  # most of the way down the straight before the first
        console.drive()
    before = console.values
    after = console.hold(("B", "Right"), 4)
    turned = cmath.phase(
        direction(after["heading"], GAME.rules) / direction(before["heading"], GAME.rules)
    )
    turning_radius = abs(position(after) - position(before)) / turned
    hairpin_radius = min(radius for *_, radius in COURSES[2].corners)
    # Throttle actions never slow the car, and it must turn half a circle inside the outer rail.
    assert after["speed"] >= before["speed"]
    assert turning_radius > 1.3 * (hairpin_radius + HALF_WIDTH_PIXELS) * UNITS_PER_PIXEL


def test_the_grid_reads_as_in_f_zero(console):
    values = console.grid("meadow")
    last = values["last_checkpoint"]
    expected = {"lap": -1, "checkpoint": last, "progress": last - 256, "power": 2048, "speed": 0}
    expected |= {"scene": 2, "race_step": 3, "in_race": 1, "heading": 0, "road_direction": 0}
    assert expected.items() <= values.items()
    ahead = console.hold(("B",), 60)
    assert (ahead["x"], ahead["lap"]) == (values["x"], 0)
    assert ahead["y"] < values["y"]


def test_the_horizon_is_at_row_48(console):
    console.grid("meadow")
    still = console.picture
    console.hold(("B",), 60)
    moved_rows = np.flatnonzero((console.picture != still)[20:].any(axis=(1, 2))) + 20  # below text
    assert 48 <= moved_rows[0] < 52


def test_leaning_sharpens_a_turn_and_the_path_lags_the_nose(console):
    turns = []
    for buttons in (("B", "Right"), ("R", "Right"), ("L", "Left")):
        console.grid("meadow")
        console.hold(("B",), 40)
        values = console.hold(buttons, 8)
        nose, path = (direction(values[k], GAME.rules) * 1j for k in ("heading", "travel_heading"))
        assert 0 < cmath.phase(path) / cmath.phase(nose) < 0.7
        assert values["speed"] > 800
        turns.append(math.degrees(cmath.phase(nose)))
    assert turns == pytest.approx([12, 22.5, -22.5], abs=0.1)


def test_rails_bounce_the_car_and_drain_its_power_until_it_is_wrecked(console):
    console.grid("meadow")
    while console.values["power"] == 2048:
        before = console.values
        console.hold(("B",), 1)
    hit = console.values
    assert hit["speed"] < 0.8 * before["speed"]
    assert 0x1000 < hit["travel_heading"] < 0x6000  # turned to the right, away from the rail
    while not console.over:
        console.hold(("B",))
    assert console.values["destroyed"]
    assert console.values["power"] < 0


def test_a_car_can_turn_round_and_undo_its_progress(console):
    console.grid("meadow")
    console.hold(("B",), 40)
    forward = console.hold(("Y",), 40)
    assert (forward["lap"], forward["wrong_way"], forward["speed"]) == (0, 0, 0)
    console.hold(("R", "Right"), 64)
    console.hold((), 30)
    back = console.hold(("B",), 70)
    assert (back["lap"], back["wrong_way"], back["power"]) == (-1, 1, 2048)
    behind, ahead = (Progress(console.line, GAME.rules, each) for each in (back, forward))
    assert behind.distance < 0 < ahead.distance


def test_a_lap_earns_one_boost(console):
    console.grid("meadow")
    while console.values["laps_done"] == 0:
        console.drive()
    assert console.values["boosts"] == 1
    boosted = console.hold(("B", "A"), 20)
    assert boosted["boosts"] == 0
    assert boosted["speed"] > GAME.rules.top_speed


def test_only_dunes_has_wind_and_every_track_looks_different(console):
    drifts, looks = {}, []
    for track in GAME.tracks:
        start = position(console.grid(track))
        drifts[track] = position(console.hold((), 16)) - start
        looks.append(console.picture.mean(axis=(0, 1)))
    assert {track for track, drift in drifts.items() if drift} == {"dunes"}
    assert all(abs(a - b).max() > 10 for i, a in enumerate(looks) for b in looks[:i])


@pytest.mark.parametrize("track", GAME.training_tracks)
def test_later_starts_face_forward_at_full_power_and_replay_from_power_on(console, track):
    for number, share in ((1, 1 / 3), (2, 2 / 3)):
        found, start, line = console.starts.find(track, number)
        console.emulator.load(start.state)
        values = console.hold((), 1)
        assert (found, values["power"], values["wrong_way"]) == (number, 2048, 0)
        assert share <= Progress(line, GAME.rules, values).distance / line.length < share + 0.15
