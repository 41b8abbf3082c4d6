import codecs

import pytest

from actors.games.game_file import BUNDLED_FOLDER, load_game, read_rom
from actors.games.racing import open_environment
from hotlap_core.errors import UserError
from hotlap_core.settings import Settings

ROM = BUNDLED_FOLDER / "racer.sfc"
TEXT = (BUNDLED_FOLDER / "racer.toml").read_text().replace('"racer.sfc"', f"'{ROM}'")


def edited(folder, old, new):
    assert old in TEXT
    path = folder / "my gáme.toml"
    path.write_text(TEXT.replace(old, new), encoding="utf-8")
    return str(path)


def test_a_file_saved_on_windows_reads_as_the_clean_one(tmp_path):
    path = tmp_path / "GAME.TOML"
    path.write_bytes(codecs.BOM_UTF8 + TEXT.replace("\n", "\r\n").encode())
    assert load_game(str(path)) == load_game("Racer")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("address = 0x0B20", "address = 0x7E0B20", "variables.speed.address"),
        ('left = ["B", "Left"]', 'left = ["B", "Lft"]', "actions.left.1"),
        ("lap = { address", "laps = { address", "lacks lap"),
        ("[tracks.meadow]", '[tracks."=1+1"]', "should match pattern"),
        ("step_limit", "steps_limit", "Unknown key 'rules.steps_limit'"),
        ("[training]", "[training]\nsetps = 3", "Did you mean 'steps'"),
        ("[rules]", "[rules", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    with pytest.raises(UserError, match=message):
        load_game(edited(tmp_path, old, new))


def test_another_rom_is_refused_with_both_hashes(tmp_path):
    (tmp_path / "other.sfc").write_bytes(ROM.read_bytes()[:-1])
    game = load_game("racer")
    with pytest.raises(UserError, match=f"SHA-1 [0-9a-f]{{40}}, but racer expects {game.rom.sha1}"):
        read_rom(game, tmp_path / "other.sfc")


def test_a_menu_that_never_arrives_says_what_it_saw(tmp_path):
    environment = open_environment(Settings(game=edited(tmp_path, "scene = 1 }", "scene = 7 }")))
    with pytest.raises(UserError, match=r"for \{'scene': 7\} but saw \{'scene': 2\}"):
        environment.reset()


def test_the_grid_serves_where_the_driver_cannot_reach_a_start(tmp_path):
    game = edited(tmp_path, "accelerate = [", "go = [")
    assert open_environment(Settings(game=game)).reset(seed=3)[1] == {"track": "meadow", "start": 0}
