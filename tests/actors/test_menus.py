import json
import tempfile

import numpy as np
import pytest
from PIL import Image

from actors.games.opening import open_environment
from hotlap_core.errors import UserError
from hotlap_core.settings import Settings
from tests.support import ROM, edited_game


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


def test_f_zeros_menus_variables_and_rules_drive_the_cartridge_as_its_own_do(racer):
    fzero = open_environment(Settings(game="fzero", rom=ROM, any_rom=True))
    random = np.random.default_rng(0)
    for theirs, ours in zip(fzero.game.tracks, racer.game.tracks, strict=False):
        fzero.reset(options={"track": theirs})
        racer.reset(options={"track": ours})
        terminated = False
        while not terminated:
            action = random.choice(3, p=[0.8, 0.1, 0.1])
            frame, reward, terminated, *_ = racer.step(action)
            same_frame, same_reward, also_terminated, *_ = fzero.step(action)
            assert racer.values.items() <= fzero.values.items()
            assert np.array_equal(same_frame, frame)
            assert (same_reward, also_terminated) == (
                pytest.approx(reward, abs=0.002, rel=0.02),
                terminated,
            )
        assert fzero.values["power"] < 0
    assert not fzero.starts.menus.notes
