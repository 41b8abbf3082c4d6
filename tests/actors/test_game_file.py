import codecs

import pytest

from actors.games.game_file import load_game
from hotlap_core.errors import UserError
from tests.support import RACER_TOML, edited_game


def test_a_file_saved_on_windows_reads_as_the_clean_one(tmp_path):
    path = tmp_path / "GAME.TOML"
    path.write_bytes(codecs.BOM_UTF8 + RACER_TOML.replace("\n", "\r\n").encode())
    assert load_game(str(path)) == load_game("racer")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("address = 0x0B20", "address = 0x7E0B20", "variables.speed.address"),
        ('left = ["B", "Left"]', 'left = ["B", "Lft"]', "actions.left.1"),
        ("lap = { address", "laps = { address", "lacks lap"),
        ("[tracks.meadow]", '[tracks."=1+1"]', "should match pattern"),
        ("step_limit", "steps_limit", "Unknown key 'rules.steps_limit'"),
        ("[training]", "[training]\nsetps = 3", "Did you mean 'steps'"),
        ("until = { scene = 2 }", "until = { scene = 2 }\nframes = 5", "only one of"),
        ("[rules]", "[rules", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    with pytest.raises(UserError, match=message):
        load_game(edited_game(tmp_path, old, new))
