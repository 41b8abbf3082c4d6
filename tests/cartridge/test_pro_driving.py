"""racer-pro's car, against what is documented of F-Zero's."""

from itertools import pairwise

import numpy as np
import pytest

from cartridge.pro.courses import Tile
from tests.cartridge.pro_console import EAST, NORTH, SOUTH, WEST, bearing, patch_of, series, turned

STRAIGHT = 916 + 480j  # harbour's second, which runs south, past its jump
approx = pytest.approx


def changes(frames, name):
    return [after - before for before, after in pairwise(series(frames, name))]


def cruise(pro, speed=2100, **more):
    return pro.place("harbour", STRAIGHT, SOUTH, speed, **more)


def test_speed_over_256_is_units_a_frame_and_it_peaks_near_the_blue_falcons(pro):
    first = cruise(pro, 2080)
    frames = pro.ticks(("B",), 100)
    assert frames[-1]["speed"] == 2100
    assert frames[-1]["y"] - first["y"] == approx(100 * 2100 / 256, rel=0.02)
    assert first["heading"] == 0x6000


def test_steering_winds_up_in_ten_frames_and_down_by_one_a_frame(pro):
    cruise(pro)
    held, released = pro.ticks(("B", "Right"), 12), pro.ticks(("B",), 15)
    assert series(held, "steering") == [2, 4, 6, 8, 9, 10, 11, 12, 13, 14, 14, 14]
    assert series(released, "steering") == [*range(13, -1, -1), 0]
    assert turned(*held[-2:]) == approx(2, abs=0.1)
    assert turned(held[-1], released[-1]) > 12


def test_a_car_at_rest_does_not_turn(pro):
    before = pro.grid("harbour")
    assert pro.hold(("R", "Right"), 30)["heading"] == before["heading"]


def test_leaning_adds_a_seventh_to_a_turn_and_alone_it_slides_the_car_at_no_cost(pro):
    rates = []
    for buttons in (("B", "Left"), ("B", "L", "Left"), ("B", "R", "Left")):
        cruise(pro)
        rates.append(turned(*pro.ticks(buttons, 14)[-2:]))
    assert np.divide(rates, rates[0]) == approx([1, 16 / 14, 1], abs=0.01)
    before = cruise(pro, 2105)
    after = pro.ticks(("B", "R"), 20)[-1]
    assert (after["heading"], after["speed"]) == (before["heading"], 2100)
    assert bearing(before, after) == approx(SOUTH + 10, abs=2)


@pytest.mark.parametrize(("buttons", "degrees"), [((), 0), (("B",), 1.2), (("Right",), 2.8)])
def test_grip_is_weak_under_throttle_strong_off_it_and_absent_when_coasting(pro, buttons, degrees):
    before = cruise(pro, slip=20)
    after = pro.ticks(buttons, 1)[0]
    assert turned(before, after, "travel_heading") == approx(degrees, abs=0.05)
    assert after["slip"] == approx(20 * 0xC0 / 360, abs=1)


@pytest.mark.parametrize(
    ("buttons", "slip", "change"),
    [((), 0, -5), (("Y",), 0, -29), (("X",), 0, -29), (("B", "Right"), 20, -1), (("B",), 20, 2)],
)
def test_coasting_braking_and_steering_in_a_slide_cost_speed(pro, buttons, slip, change):
    cruise(pro, 1900, slip=slip)
    assert set(changes(pro.ticks(buttons, 4), "speed")) == {change}


def test_a_boost_takes_a_fresh_press_and_saws_for_256_frames(pro):
    pro.place("harbour", 108 + 860j, NORTH, 2100, boosts=2)
    frames = pro.ticks(("B", "A"), 300)
    boosting = [each for each in frames if each["car_state"] & 0x08]
    assert len(boosting) == 255  # and the frame on which it ends
    assert series(frames, "boosts") == [1] * 300
    assert series(boosting, "boost_frames") == list(range(255, 0, -1))
    speeds = series(boosting[20:], "speed")
    assert (min(speeds), max(speeds)) == (2304, 2560)


def test_the_edge_strip_drains_power_and_speed_without_a_bounce(pro):
    before = pro.place("harbour", STRAIGHT + 30, SOUTH, 2100)
    frames = pro.ticks(("B",), 11)
    assert set(series(frames, "edge_contact")) == {0x10}
    assert sorted(changes(frames, "power")) == [-5] * 5 + [0] * 5
    assert np.mean(changes(frames, "speed")) == approx(-15, abs=1)
    assert frames[-1]["travel_heading"] == before["travel_heading"]


def hit_wall(pro, degrees, speed, **more):
    pro.place("harbour", STRAIGHT + 20, SOUTH - degrees, speed, **more)
    return pro.until(("B",), lambda values: values["edge_contact"] & 0xE0)


def test_a_wall_bounces_the_car_along_the_road_and_takes_the_controls_for_four_frames(pro):
    before, hit = hit_wall(pro, 30, 1800)
    assert before["power"] - hit["power"] == 90
    assert hit["speed"] < before["speed"]
    frames = pro.ticks(("B", "Right"), 6)
    assert series(frames, "steering") == [0, 0, 0, 0, 2, 4]
    assert SOUTH < bearing(hit, frames[-1]) < SOUTH + 30
    assert not frames[-1]["wrong_way"]


def test_a_wall_does_damage_at_most_once_in_nine_frames(pro):
    _, hit = hit_wall(pro, 30, 1800)
    frames = [hit]
    for _ in range(27):
        pro.poke(x=4 * (STRAIGHT.real + 36))
        frames += pro.ticks((), 1)
    assert all(series(frames, "edge_contact"))
    assert changes(frames, "power") == ([0] * 8 + [-90]) * 3


@pytest.mark.parametrize(("speed", "degrees"), [(2500, 360), (1500, 0)])
def test_a_deep_hit_at_speed_spins_the_car(pro, speed, degrees):
    _, hit = hit_wall(pro, 70, speed)
    frames = [hit, *pro.ticks((), 32)]
    assert sum(turned(*pair) for pair in pairwise(frames)) == approx(degrees, abs=1)


def test_negative_power_is_survived_until_the_next_damage(pro):
    pro.place("harbour", STRAIGHT + 30, SOUTH, 1500, power=3)
    _, values = pro.until((), lambda values: values["power"] < 0)
    pro.poke(x=4 * STRAIGHT.real)
    values = pro.hold(("B",), 120)
    assert (values["power"], values["ending"]) == (-2, 0)
    assert values["message"] & 0x40
    pro.poke(x=4 * (STRAIGHT.real + 30))
    values = pro.hold(("B",), 4)
    assert (values["ending"], values["speed"]) == (0x40, 512)


def test_low_power_lowers_the_top_speed(pro):
    cruise(pro, power=511)
    assert pro.hold(("B",), 100)["speed"] == 1792


def test_the_pit_waits_35_frames_then_lifts_power_to_zero_and_on_to_full(pro):
    corner, _ = patch_of("harbour", Tile.PIT)
    first = pro.place("harbour", corner + 4 + 12j, EAST, 1797, power=-3)
    frames = [first, *pro.ticks(("B",), 60)]
    assert series(frames, "power") == [-3] * 35 + list(range(0, 104, 4))
    assert set(series(frames, "ground_effects")) == {0x10}
    assert frames[-1]["speed"] == first["speed"]
    pro.poke(power=2046)
    assert pro.hold(("B",), 4)["power"] == 2048


def test_dirt_lowers_the_top_speed_and_halves_the_turn(pro):
    corner, size = patch_of("mesa", Tile.DIRT)
    for boosts, top in ((1, 1536), (0, 768)):
        pro.place("mesa", corner + size - 2 - 8j, WEST, top + 200, boosts=boosts)
        values = pro.ticks(("B", "A"), 40)[-1]
        assert (values["surface"], values["speed"]) == (0x80, approx(top, abs=8))
    assert turned(*pro.ticks(("B", "Left"), 11)[-2:]) == approx(-1, abs=0.1)


@pytest.mark.parametrize(
    ("speed", "slip", "grip", "spins"), [(2100, 10, 1.2, 0), (2100, 20, 0.2, 0), (2100, 40, 0, 1),
                                         (1900, 40, 0.2, 0)]
)  # fmt: skip
def test_ice_takes_the_grip_from_a_sliding_car_and_spins_a_fast_one(pro, speed, slip, grip, spins):
    before = pro.place("tundra", 100 + 450j, SOUTH, speed, slip=slip)
    frames = pro.ticks(("B",), 2)
    assert before["ground_effects"] == 0x80
    assert turned(before, frames[0], "travel_heading") == approx(grip, abs=0.05)
    assert (turned(*frames) > 10) == spins


@pytest.mark.parametrize(("slip", "dashes"), [(10, True), (50, False)])
def test_a_dash_plate_needs_the_nose_along_the_road(pro, slip, dashes):
    corner, _ = patch_of("gale", Tile.DASH)
    pro.place("gale", corner + 12 - 4j, SOUTH + 10, 2000, slip=slip)
    _, on_plate = pro.until((), lambda values: values["surface"] & 0x10)
    speeds = series(pro.ticks((), 40), "speed")
    assert bool(on_plate["car_state"] & 0x30) == (max(speeds) == 3584) == dashes
    assert (on_plate["travel_heading"] == approx(0x6000, abs=0x60)) == dashes
    assert speeds[-1] < max(speeds)


def _bounced(frames):
    return frames[-2]["speed"] - frames[-1]["speed"] > 200


def jump(pro, buttons, track="harbour", offset=28, degrees=SOUTH, number=0, speed=2100):
    """The frames from the one before take-off to the landing."""
    corner, size = patch_of(track, Tile.JUMP, number)
    behind = size.imag + 6 if degrees == NORTH else -6
    pro.place(track, corner + complex(offset, behind), degrees, speed)
    frames = list(pro.until(("B",), lambda values: values["airborne"]))
    while len(frames) < 4 or (frames[-1]["airborne"] and not _bounced(frames)):
        frames += pro.ticks(buttons, 1)
    return frames


def test_a_jump_costs_speed_and_a_landing_more_unless_down_is_held(pro):
    soft, hard, dive = (jump(pro, ("B", *held)) for held in (["Down"], [], ["Up"]))
    assert changes(hard, "speed")[0] == approx(-128, abs=2)
    assert hard[1]["surface"] == 0x40
    assert len(dive) < len(hard) < len(soft)
    assert (changes(hard, "speed")[-1], bool(hard[-1]["airborne"])) == (approx(-256, abs=4), True)
    assert (changes(soft, "speed")[-1], bool(soft[-1]["airborne"])) == (approx(0, abs=4), False)
    assert max(series(jump(pro, ("B", "Down"), speed=2425)[2:], "speed")) == 2304


def test_landing_off_the_road_or_missing_a_gap_is_death_at_full_power(pro):
    wide = jump(pro, ("B",), degrees=SOUTH - 40)[-1]
    short = jump(pro, (), "foundry", speed=500)
    short = pro.until(("B",), lambda values: values["ending"])[1]
    assert {(each["ending"], each["power"]) for each in (wide, short)} == {(0x40, 2048)}
    assert not jump(pro, ("B", "Down"), "foundry")[-1]["ending"]


def test_a_mine_throws_and_spins_the_car_and_leaves_a_crater(pro):
    corner, _ = patch_of("lagoon", Tile.MINE)
    pro.place("lagoon", corner + 4 + 12j, NORTH, 1000)
    before, hit = pro.until(("B",), lambda values: values["surface"] & 0x20)
    assert (hit["power"], hit["speed"], hit["airborne"]) == (1848, 2048, 0x80)
    assert abs(turned(before, hit, "travel_heading")) == approx(37, abs=0.1)
    steering = []
    for _ in range(34):
        pro.poke(x=hit["x"], y=hit["y"], speed=1)
        steering += series(pro.ticks(("Left",), 1), "steering")
    assert steering == [0] * 32 + [2, 4]
    assert (pro.values["power"], pro.values["airborne"]) == (1848, 0)


@pytest.mark.parametrize(
    ("track", "tile", "bit"), [("foundry", Tile.SIDE_MAGNET, 4), ("tundra", Tile.DOWN_MAGNET, 8)]
)
def test_magnets_drain_power(pro, track, tile, bit):
    corner, _ = patch_of(track, tile)
    pro.place(track, corner + 4 + 20j, SOUTH, 0)
    frames = pro.ticks((), 11)
    assert (frames[0]["surface"], frames[0]["power"] - frames[-1]["power"]) == (bit, 25)


def test_a_down_magnet_cuts_a_jump_short(pro):
    over, clear = (len(jump(pro, ("B",), "tundra", offset, NORTH)) for offset in (8, 28))
    assert over < 0.7 * clear


@pytest.mark.parametrize(
    ("pixel", "blown"), [(940 + 500j, WEST), (700 + 84j, SOUTH), (84 + 500j, WEST)]
)
def test_wind_blows_across_the_road_and_not_one_way(pro, pixel, blown):
    before = pro.place("gale", pixel, NORTH, 0)
    assert before["ground_effects"] & 0x60
    assert bearing(before, pro.hold((), 30)) == approx(blown, abs=6)


def test_the_minimap_boosts_and_messages_stand_in_the_rows_that_an_agent_sees(pro):
    def picture(**values):
        cruise(pro, 0, **values)
        pro.hold((), 2)
        return pro.picture.copy()

    plain = picture()
    for values in ({"boosts": 2}, {"power": 400}):
        assert (picture(**values) != plain)[48:].any()
    assert (picture(power=1000) != plain).any(axis=(1, 2)).nonzero()[0].max() < 48
    corner = plain[152:216, 8:72].reshape(-1, 3)
    assert (corner.min(axis=1) > 230).sum() > 150  # the white line of the map
    assert not np.array_equal(plain[48:], plain[48:, ::-1])


def test_the_ground_has_fog_cycling_colours_and_a_flash_at_a_hit(pro):
    cruise(pro, 0)
    pro.hold((), 2)
    still = pro.picture.astype(int)
    assert still[53, 128].sum() > still[140, 100].sum() + 60
    pro.ticks((), 8)
    assert (pro.picture != still)[48:].mean() > 0.02
    hit_wall(pro, 30, 1800)
    pro.hold((), 1)
    red, green, _ = pro.picture[140, 220].astype(int)
    assert red > green + 60
