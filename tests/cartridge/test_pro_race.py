"""racer-pro's race logic, against what is documented of F-Zero's."""

import functools
from itertools import pairwise

import numpy as np
import pytest

from actors.games.racing.centre_line import degrees_right, position
from actors.games.racing.progress import Progress
from actors.games.racing.referee import Referee
from actors.games.racing.reward_function import RewardFunction
from cartridge.pro.build import SHIPPED_ROM, build_rom
from cartridge.pro.courses import COURSES, Tile
from tests.cartridge.pro_console import EAST, GAME, SOUTH, WEST, Console, patch_of, series
from tests.support import needs_cc65, quick_and_long


@functools.cache
def race(track):
    """Every frame of the scripted driver's race, and the console at its end."""
    console = Console()
    return console.race(track), console


def frames_where(frames, changed):
    return [at for at, pair in enumerate(pairwise(frames), 1) if changed(*pair)]


def checkpoint_delays(frames):
    """At each crossing of the line, the frames from the lap's change to the checkpoint's."""
    laps = frames_where(frames, lambda a, b: b["lap"] > a["lap"])
    wraps = frames_where(frames, lambda a, b: b["checkpoint"] == 0 < a["checkpoint"])
    return [wrap - lap for lap, wrap in zip(laps, wraps, strict=False)]


@needs_cc65
def test_the_source_rebuilds_the_shipped_rom_byte_for_byte():
    assert build_rom() == SHIPPED_ROM.read_bytes()


@pytest.mark.parametrize("track", quick_and_long(GAME.training_tracks, GAME.tracks))
def test_the_scripted_driver_sets_the_reference_times_with_four_boosts(track):
    frames, console = race(track)
    last = frames[-1]
    assert (last["finished"], last["lap"], last["laps_done"]) == (0x20, 5, 5)
    assert [bool(each["finished"]) for each in frames].index(True) == GAME.tracks[
        track
    ].reference_frames
    assert len(frames_where(frames, lambda a, b: b["boosts"] < a["boosts"])) == 4
    laps = np.diff(frames_where(frames, lambda a, b: b["lap"] > a["lap"]))
    assert 1500 <= laps.mean() <= laps.max() <= 2200
    assert console.progress.distance / console.line.length == pytest.approx(5, abs=0.01)
    assert last["spilt_frames"] == 0


def test_the_lap_and_the_checkpoint_change_on_different_frames_in_either_order():
    assert set(checkpoint_delays(race("harbour")[0])) <= {1, 2}  # 2 with a lag frame between
    assert min(checkpoint_delays(race("lagoon")[0])) > 2
    assert max(checkpoint_delays(race("mesa")[0])) < 0


def test_lag_frames_stop_the_car_and_the_clock_which_gains_15_ms_a_frame():
    frames, _ = race("harbour")
    lags = frames_where(frames, lambda a, b: a["frame_count"] == b["frame_count"])
    assert 0.01 < len(lags) / len(frames) < 0.02
    for at in lags:
        assert frames[at] == frames[at - 1] | {"lagging": 1}
    clock = [int(f"{frames[-1][part]:x}") for part in ("minutes", "seconds", "hundredths")]
    expected = 0.015 * (len(frames) - len(lags))
    assert np.dot(clock, [60, 1, 0.01]) == pytest.approx(expected, abs=0.06)


def test_a_race_ends_with_f_zeros_values():
    frames, console = race("lagoon")
    last = frames[0]["last_checkpoint"]
    assert (frames[0]["lap"], frames[0]["progress"]) == (-1, last - 256)
    ending = [frames[-1], *(console.hold((), 20) for _ in range(12))]
    assert set(series(ending, "ending")) == {0x20, 0x21, 0x22, 0x23}
    assert series(ending, "in_race") == [1] * 11 + [0] * 2
    assert [ending[-1][name] for name in ("scene", "race_step", "race_phase")] == [3, 3, 3]


def test_a_lap_earns_a_boost_up_to_three(pro):
    for held, earned in ((0, 1), (3, 3)):
        pro.place("harbour", 530 + 100j, EAST, 2000, boosts=held, lap=0)
        values = pro.hold(("B",), 20)
        assert (values["boosts"], values["message"]) == (earned, 0x10)


def test_the_wrong_way_flag_is_bit_0_and_flickers_at_the_line():
    frames, _ = race("harbour")
    assert set(series(frames, "reverse")) == {4, 5}
    flickers = frames_where(frames, lambda a, b: b["wrong_way"] > a["wrong_way"])
    assert flickers == frames_where(frames, lambda a, b: b["lap"] > a["lap"])


def test_the_wrong_way_flag_follows_the_path_and_clears_only_under_45_degrees(pro):
    pro.place("harbour", 916 + 600j, SOUTH, 0, slip=180)
    flags = []
    for degrees in (0, 130, 140, 50, 40):
        pro.poke(travel=(SOUTH + degrees) / 360 * 0x10000)
        flags.append(pro.ticks((), 1)[0]["wrong_way"])
    assert flags == [0, 0, 1, 1, 0]


@pytest.mark.parametrize("track", GAME.training_tracks)
def test_reversing_over_the_line_undoes_the_lap_and_the_distance(pro, track):
    [course] = (each for each in COURSES if each.name == track)
    first = pro.place(track, complex(course.line_x + 40, course.corners[0][1]), WEST, 1000, lap=0)
    progress, distances = Progress(pro.line, GAME.rules, first), []
    for _ in range(18):
        progress.update(pro.hold(("B",), 4))
        distances.append(progress.distance)
    assert (pro.values["lap"], pro.values["checkpoint"]) == (-1, first["last_checkpoint"])
    assert -25 < np.diff(distances).min() <= np.diff(distances).max() < -10
    assert distances[-1] < 0 < distances[0]


def test_gates_lie_on_compass_lines_and_are_tested_on_alternate_frames():
    frames, console = race("harbour")
    points, read = console.line.points[1:], console.emulator.read_words
    flags = np.array(read(0x1700, 64), "<u2").view(np.uint8)
    assert (read(0x11FE, 1), read(0x13FE, 1)) == ([points[-1].real], [points[-1].imag])
    crossings = frames_where(frames, lambda a, b: b["checkpoint"] == a["checkpoint"] + 1)
    assert {frames[at]["frame_count"] % 2 for at in crossings} == {1}
    for at in crossings:
        gate = frames[at - 1]["checkpoint"]
        facing = -1j * np.exp(1j * np.pi / 4 * (flags[gate] & 7))
        past = ((position(frames[at - 1]) - points[gate]) / facing).real
        assert -1e-6 <= past < 22
    spacings = abs(np.diff(points))
    assert spacings.max() > 4 * spacings.min()
    assert max(abs(degrees_right(*pair)) for pair in pairwise(np.diff(points))) > 25


def test_the_far_side_of_a_fork_has_its_own_gates_and_its_distance_is_smooth(pro):
    first = pro.place("junction", 676 + 900j, SOUTH + 38, 1500, lap=0)
    pro.progress = Progress(pro.line, GAME.rules, first)
    distances, off_centre, on_branch = [], [], []
    while pro.values["x"] > 4 * 200:
        on_branch += series(pro.drive(), "on_branch")
        distances.append(pro.progress.measured)
        off_centre.append(pro.progress.off_centre)
        main = pro.line.point(pro.progress.distance)
        if pro.values["x"] > 4 * 450 and pro.values["x"] < 4 * 550:
            assert abs(position(pro.values) - main) > 600
    assert (max(on_branch), on_branch[-1]) == (0x80, 0)
    assert 10 < np.diff(distances).min() <= np.diff(distances).max() < 50
    assert max(off_centre) < 112
    assert pro.values["checkpoint"] == pytest.approx(
        pro.line.locate(position(pro.values), pro.values["checkpoint"]).segment, abs=1
    )


def test_a_forbidden_jump_is_undone_by_a_craft_and_the_race_is_not_cut_off(pro):
    corner, _ = patch_of("tundra", Tile.JUMP, 1)
    first = pro.place("tundra", corner + 12 - 4j, SOUTH + 60, 2100, lap=0)
    pro.progress = progress = Progress(pro.line, GAME.rules, first)
    referee, began = (
        Referee(GAME.rules, progress, RewardFunction("lap-time", GAME.rules), first, False),
        progress.distance,
    )
    results, carried = [], 0
    while not carried or pro.values["set_back"]:
        results.append(referee.judge(pro.hold(("B", "Down"), 4)))
        carried += bool(pro.values["set_back"])
    assert carried > GAME.rules.patience_steps / 2
    assert pro.values["checkpoint"] < first["checkpoint"]
    assert began - progress.distance == pytest.approx(1000, abs=300)
    while progress.distance < began + 500:
        assert len(results) < 500
        pro.drive()
        results.append(referee.judge(pro.values))
    assert len(results) > 1.5 * GAME.rules.patience_steps
    assert not any(terminated or truncated for _, terminated, truncated in results)


@pytest.mark.parametrize("track", quick_and_long(["lagoon"], GAME.training_tracks))
def test_no_constant_action_and_no_random_play_finishes_a_lap(pro, track):
    actions = list(GAME.all_actions.values())
    plays = [[action] * 900 for action in range(len(actions))]
    for play in [*plays, np.random.default_rng(0).integers(len(actions), size=900)]:
        first = pro.grid(track)
        referee = Referee(
            GAME.rules, pro.progress, RewardFunction("lap-time", GAME.rules), first, False
        )
        assert any(any(referee.judge(pro.hold(actions[action], 4))[1:]) for action in play)
        assert referee.episode(track, 0).laps < 0.5


def test_inside_a_sharp_corner_gates_cross_and_the_distance_stays_smooth(pro):
    """The corner's centre line has a radius of 24 pixels, and the road reaches 28 from it."""
    first = pro.place("junction", 780 + 427j, WEST, 0, lap=0)
    progress, gains = Progress(pro.line, GAME.rules, first), []
    for pixel in [x + 427j for x in range(778, 726, -2)] + [
        727 + 1j * y for y in range(429, 520, 2)
    ]:
        before = progress.measured, progress.distance
        pro.poke(x=4 * pixel.real, y=4 * pixel.imag)
        progress.update(pro.ticks((), 2)[-1])
        gains.append(np.subtract((progress.measured, progress.distance), before))
    assert pro.values["power"] == 2048
    measured, limited = np.abs(gains).max(axis=0)
    assert limited <= 4 * 9 < measured
    assert progress.distance == progress.measured
