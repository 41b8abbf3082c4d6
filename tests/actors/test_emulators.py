"""One contract for both emulators."""

import contextlib
import gzip
import zipfile

import numpy as np
import pytest

from actors.emulators.bizhawk import launched
from actors.emulators.bizhawk_install import find_install
from actors.games.racing.from_settings import emulator_opener, game_for
from actors.games.racing.menus import run_script
from actors.games.registry import open_environment
from hotlap_core.config.settings import Settings
from hotlap_core.errors import UserError
from tests.support import ROM, quick_and_long

GAME = game_for(Settings())


@pytest.fixture(scope="module", params=["snes9x", "bizhawk"])
def settings(request, bizhawk, core):
    return Settings(emulator=request.param, bizhawk=bizhawk, core=core)


@pytest.fixture(scope="module")
def opened(settings):
    with contextlib.closing(emulator_opener(settings, GAME)()) as emulator:
        meadow = {"until": GAME.tracks["meadow"].select}
        run_script(
            emulator, [p.model_copy(update=meadow) if p.until == "track" else p for p in GAME.menu]
        )
        yield emulator, emulator.save()


@pytest.fixture
def emulator(opened):
    """On the grid of the first track."""
    opened[0].load(opened[1])
    return opened[0]


@pytest.fixture(scope="module")
def states(tmp_path_factory, bizhawk, racer):
    """A user's save state from each emulator, made in its own way."""
    folder = tmp_path_factory.mktemp("my stätes")
    (folder / "save.lua").write_text("""
        for frame = 1, 170 do
          joypad.set({ B = frame > 110 or frame % 20 < 6 }, 1)
          emu.frameadvance()
        end
        savestate.save(comm.socketServerResponse(), true)
        comm.socketServerSend("saved")
        comm.socketServerResponse()
    """)
    with launched(find_install(bizhawk), ROM.read_bytes(), folder / "save.lua") as (connection, *_):
        connection.send(str(folder / "bizhawk.State"))
        assert connection.receive() == b"saved"
    (folder / "snes9x.State").write_bytes(gzip.compress(racer.starts.find("canyon", 1)[1].state))
    return folder


def test_buttons_are_held_for_every_frame_and_no_longer(emulator):
    picture, values = emulator.hold(("B", "Right"), 16)
    assert (picture.shape, picture.dtype) == ((224, 256, 3), np.uint8)
    assert values["heading"] == 16 * 0x110 * 3 // 4
    later = emulator.hold((), 4)[1]
    assert (later["heading"], later["speed"]) == (values["heading"], values["speed"] - 4 * 6)


def test_values_are_signed_and_masked_as_the_game_file_says(emulator):
    values = emulator.hold((), 1)[1]
    assert values.keys() == GAME.variables.keys()
    assert (values["lap"], values["power"], values["destroyed"]) == (-1, 2048, 0)
    values = emulator.hold(("B",), 900)[1]
    assert (values["destroyed"], values["finished"]) == (0x40, 0)
    assert -200 < values["power"] < 0


def _ground(settings, folder, screen_setting, sky_mode):
    """Below the horizon, on the cartridge with other values for registers $2133 and $2105."""
    rom = ROM.read_bytes()
    for old, new in (("1a21c0", f"3321{screen_setting}"), ("3009010700", f"30{sky_mode}010700")):
        assert rom.count(bytes.fromhex(old)) == 1
        rom = rom.replace(bytes.fromhex(old), bytes.fromhex(new))
    (folder / "game.sfc").write_bytes(rom)
    changed = settings.model_copy(update={"rom": folder / "game.sfc", "any_rom": True})
    with contextlib.closing(emulator_opener(changed, GAME)()) as emulator:
        for buttons in [(), ("B",)] * 10:
            emulator.hold(buttons, 10)
        return emulator.hold((), 120)[0][48:]


@pytest.mark.parametrize("screen_setting", ["00", "01", "08"], ids=["wide", "interlaced", "pseudo"])
def test_a_high_resolution_picture_comes_whole(settings, tmp_path, screen_setting):
    plain = _ground(settings, tmp_path, "00", "09")
    assert plain.std() > 10
    np.testing.assert_equal(_ground(settings, tmp_path, screen_setting, "05"), plain)


def test_words_are_little_endian_at_any_address(emulator):
    assert emulator.read_words(0xC9, 1) == [2048]
    assert emulator.read_words(0xCA, 1) == [8]
    assert len(set(emulator.read_words(0x1200, 50))) > 20


def test_a_loaded_state_replays_the_same_values_and_picture(emulator):
    emulator.hold(("B",), 20)
    state = emulator.save()
    picture, values = emulator.hold(("B", "Left"), 1)
    assert not np.array_equal(emulator.hold(("B", "Right"), 30)[0], picture)
    emulator.load(state)
    again, values_again = emulator.hold(("B", "Left"), 1)
    assert values_again == values
    assert np.array_equal(again, picture)


def test_a_users_state_takes_the_place_of_the_training_tracks(settings, states):
    own = settings.model_copy(update={"start": [states / f"{settings.emulator}.State"]})
    with contextlib.closing(open_environment(own)) as environment:
        assert environment.reset()[1] == {"track": settings.emulator, "start": 0}
        assert environment.values["speed"] > 500
        assert environment.reset()[1] == {"track": settings.emulator, "start": 1}


def test_a_state_from_the_other_emulator_or_no_state_at_all_is_refused(settings, emulator, states):
    other = "bizhawk" if settings.emulator == "snes9x" else "snes9x"
    for path in (states / f"{other}.State", states / "save.lua"):
        with pytest.raises(UserError, match=r"is not a .*save state"):
            emulator.load_file(path)
    assert emulator.hold((), 1)[1]["power"] == 2048


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"BizVersion.txt": "Version 2.8"}, "Version 2.8"),
        ({"SyncSettings.json": '{"o": {"$type": "BsnesCore"}}'}, "another core"),
        ({"Core.bin": "another core's", "Core.bin.zst": "another core's"}, "another core"),
    ],
)
def test_a_state_that_would_open_a_dialog_is_refused(bizhawk, states, monkeypatch, change, message):
    monkeypatch.setattr("actors.emulators.bizhawk.CALL_SECONDS", 3)
    with (
        zipfile.ZipFile(states / "bizhawk.State") as good,
        zipfile.ZipFile(states / "changed.State", "w") as changed,
    ):
        for name, data in ({name: good.read(name) for name in good.namelist()} | change).items():
            changed.writestr(name, data)
    open_emulator = emulator_opener(Settings(emulator="bizhawk", bizhawk=bizhawk), GAME)
    with contextlib.closing(open_emulator()) as hawk, pytest.raises(UserError, match=message):
        hawk.load_file(states / "changed.State")


@pytest.mark.parametrize("steps", quick_and_long([500], [500, 2000]))
def test_random_steps_with_resets_give_equal_values_and_frames(racer, bizhawk, steps):
    random, resets = np.random.default_rng(0), 0
    with contextlib.closing(
        open_environment(Settings(emulator="bizhawk", bizhawk=bizhawk))
    ) as hawk:
        np.testing.assert_equal(hawk.reset(seed=0), racer.reset(seed=0))
        for action in random.choice(5, size=steps, p=[0.4, 0.2, 0.2, 0.1, 0.1]):
            ours, theirs = racer.step(action), hawk.step(action)
            assert hawk.values == racer.values
            np.testing.assert_equal(theirs, ours)
            if ours[2] or ours[3]:
                resets += 1
                np.testing.assert_equal(hawk.reset(), racer.reset())
    assert resets > 0.009 * steps


@pytest.mark.parametrize(("idle_frames", "scene"), [(3, 0), (4, 1)])
def test_power_on_is_the_same_frame(settings, idle_frames, scene):
    """The cartridge first reads its pad on its sixth frame."""
    with contextlib.closing(emulator_opener(settings, GAME)()) as emulator:
        emulator.hold((), idle_frames)
        emulator.hold(("Start",), 1)
        assert emulator.hold((), 20)[1]["scene"] == scene


def test_of_two_opposite_directions_right_wins(emulator):
    grid = emulator.save()
    both = emulator.hold(("Left", "Right", "B"), 10)[1]
    emulator.load(grid)
    assert both == emulator.hold(("Right", "B"), 10)[1]
    assert both["heading"]


def test_a_retroarch_state_is_named(tmp_path):
    (path := tmp_path / "game.state").write_bytes(b"RASTATE\1MEM ")
    with pytest.raises(UserError, match="is a RetroArch save state"):
        emulator_opener(Settings(), GAME)().load_file(path)
