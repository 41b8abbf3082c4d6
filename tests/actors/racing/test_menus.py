import json
import tempfile

import pytest
from PIL import Image

from actors.games.racing.game_loader import BUNDLED_FOLDER
from actors.games.registry import open_environment
from hotlap_core.config.settings import Settings
from hotlap_core.errors import UserError
from tests.support import PRO_ROM, edited_game


@pytest.fixture(autouse=True)
def evidence_goes_to(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def test_a_menu_that_never_arrives_saves_the_screen_and_the_ram(tmp_path):
    game = edited_game(tmp_path, "course = 0 }", "course = 7 }")
    with pytest.raises(UserError, match=r"of step 2 it expected \{'course': 7\} but saw") as error:
        open_environment(Settings(game=game)).reset()
    [folder] = tmp_path.glob("hotlap-menu-*")
    assert str(folder) in str(error.value)
    assert Image.open(folder / "screen.png").size == (256, 224)
    assert json.loads((folder / "variables.json").read_text())["scene"] == 2
    assert (folder / "ram.bin").read_bytes()[0x54] == 2


@pytest.mark.parametrize(("preferred", "notes"), [("lap = -1", 0), ("lap = 3", 1)])
def test_counts_of_taps_are_tried_until_one_arrives(tmp_path, preferred, notes):
    game = edited_game(tmp_path, 'until = "track"', "taps = [4, 2, 1, 0]\npause_frames = 20")
    with (tmp_path / "my gáme.toml").open("a") as file:
        file.write(f"\n[arrival]\nrequired = {{ power = true }}\npreferred = {{ {preferred} }}")
    environment = open_environment(Settings(game=game))
    for course, track in enumerate(("meadow", "canyon", "metro")):
        environment.reset(options={"track": track})
        assert environment.values["course"] == course
    assert len(environment.starts.menus.notes) == notes


def test_f_zeros_file_reaches_each_course_of_the_stand_in_with_no_rival():
    fzero = open_environment(Settings(game="fzero", rom=PRO_ROM, any_rom=True))
    for course, track in enumerate(fzero.game.tracks):
        fzero.reset(options={"track": track})
        expected = {"course": course, "rival": 255, "practice": 1, "demo": 0, "speed": 0}
        assert expected.items() <= fzero.values.items()
    assert not fzero.starts.menus.notes


def test_the_menu_script_of_format_1_does_not_get_through_the_stand_in():
    old = Settings(game=str(BUNDLED_FOLDER / "format-1/fzero.toml"), rom=PRO_ROM, any_rom=True)
    with pytest.raises(UserError, match="did not reach mute-city-1"):
        open_environment(old).reset()
