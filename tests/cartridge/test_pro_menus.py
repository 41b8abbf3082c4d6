"""racer-pro's menus, against what is documented of F-Zero's."""

import pytest

TO_RIVAL = {300: "Down", 320: "Start", 540: "Start", 680: "Start"}
TO_COURSE = TO_RIVAL | {740: "Down", 780: "Down", 850: "Start"}


def press(pro, presses, until):
    """Each button is held for six frames, from its frame since power-on."""
    pro.power_on()
    frame = 0
    for at, button in sorted(presses.items()):
        pro.hold((), at - frame)
        pro.hold((button,), 6)
        frame = at + 6
    return pro.hold((), until - frame)


def screen(values):
    return values["scene"], values["race_step"], values["race_phase"]


def test_the_published_script_reaches_practice_with_no_rival(pro):
    assert screen(press(pro, {300: "Down", 320: "Start"}, 530))[0] == 1
    assert screen(press(pro, TO_RIVAL, 730)) == (1, 4, 0)
    assert screen(press(pro, TO_COURSE, 940)) == (2, 1, 1)
    assert screen(press(pro, TO_COURSE | {980: "Start"}, 1000))[:2] == (2, 2)
    values = press(pro, TO_COURSE | {943: "Select", 1150: "Start"}, 1400)
    assert screen(values)[:2] == (2, 3)
    assert (values["course"], values["rival"], values["practice"], values["demo"]) == (1, 255, 1, 0)


@pytest.mark.parametrize(
    ("presses", "expected"),
    [
        ({150: "Start"}, (0, 1)),
        ({300: "Start", 420: "Start"}, (1, 1)),
        ({300: "Start", 500: "Start", 580: "Start"}, (1, 2)),
        (TO_RIVAL | {700: "Start"}, (1, 4)),
        (TO_COURSE | {900: "Start"}, (2, 1)),
        (TO_COURSE | {943: "Select", 1050: "Start"}, (2, 1)),
    ],
)
def test_a_screen_ignores_buttons_until_its_wait_is_over(pro, presses, expected):
    assert screen(press(pro, presses, max(presses) + 100))[:2] == expected


@pytest.mark.parametrize(
    ("buttons", "cursor"),
    [("Up", 0), ("Down", 2), ("Down Down Down", 4), ("Down Down Up", 2), ("Down Down Select", 0)],
)
def test_the_rival_cursor_stops_at_its_ends_and_only_select_wraps(pro, buttons, cursor):
    moves = {740 + 40 * n: button for n, button in enumerate(buttons.split())}
    values = press(pro, TO_RIVAL | moves | {900: "Start"}, 920)
    assert (values["cursor"], values["rival"] == 255) == (cursor, cursor == 4)


def test_buttons_known_only_from_patched_menus_do_nothing(pro):
    assert screen(press(pro, TO_RIVAL | {740: "B"}, 800))[:2] == (1, 4)
    values = press(pro, TO_COURSE | {950: "Down", 1000: "B"}, 1100)
    assert (screen(values), values["course"]) == ((2, 1, 1), 0)


def test_down_walks_the_machines_out_of_order(pro):
    downs = [{540 + 40 * n: "Down" for n in range(count)} for count in range(4)]
    machines = [press(pro, {320: "Start"} | each, 700)["machine"] for each in downs]
    assert machines == [0, 2, 1, 3]


def test_without_down_the_title_leads_to_grand_prix(pro):
    presses = {320: "Start", 540: "Start", 680: "B"}
    assert screen(press(pro, presses, 720))[:2] == (1, 5)
    values = press(pro, presses | {740: "B", 800: "B"}, 1100)
    assert (screen(values)[:2], values["practice"]) == ((2, 3), 0)


def test_an_idle_title_gives_way_to_a_demo_that_looks_like_a_race(pro):
    values = press(pro, {}, 1459)
    assert screen(values) == (2, 3, 0)
    assert values["demo"]
    assert values["speed"] > 0
    values = pro.hold(("Start",), 20)
    assert (values["scene"], values["demo"]) == (0, 0)


def test_a_spare_start_pauses_the_race(pro):
    pro.grid("harbour")
    pro.hold(("B",), 60)
    paused = pro.hold(("Start",), 6)
    assert pro.hold(("B",), 60)["x"] == paused["x"]
    pro.hold(("Start",), 6)
    assert pro.hold(("B",), 6)["x"] > paused["x"]


@pytest.mark.parametrize(("revs", "launch", "stalls"), [(0, 0, 0), (40, 512, 0), (150, 1792, 1)])
def test_revving_in_the_countdown_launches_the_car_and_full_revs_stall_it(
    pro, revs, launch, stalls
):
    press(pro, TO_COURSE | {980: "Start"}, 1161 - revs)
    _, values = pro.until(("B",) * bool(revs), lambda values: values["race_step"] == 3)
    assert values["speed"] == launch
    assert (pro.hold(("B",), 60)["speed"] < launch) == stalls
