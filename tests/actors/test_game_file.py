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
    ("old", "new"),
    [
        *(("0x0B20", new) for new in ("0x7E0B20", '"$7E0B20"', '"0x0b20"', "2848")),
        *(("step_limit = 2000", f"step_limit = {new}") for new in ("2e3", "2_000", '"2,000"')),
        ('["B", "Left"]', '["b", "LEFT"]'),
        ('accelerate = ["B"]', 'accelerate = "B"'),
        ('"u16"', '"U16"'),
    ],
)
def test_other_spellings_mean_the_same(tmp_path, old, new):
    assert load_game(edited_game(tmp_path, old, new)) == load_game("racer")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("address = 0x0B20", "address = 0x800B20", "speed.address: 0x800B20 is not in work RAM"),
        ("address = 0x0B20", 'address = "0520"', "could be hex or decimal"),
        ("address = 0x0B20", "adress = 0x0B20", "variables.speed: .* Did you mean 'address'"),
        ('buttons = ["Start"]', 'button = ["Start"]', "menu.0: .* Did you mean 'buttons'"),
        ("slip_gain = 0.71", "slipgain = 0.71", "meadow.driver: .* Did you mean 'slip_gain'"),
        ("[tracks.canyon]", "[tracks.Meadow]", "differ only in letter case"),
        ("name = ", 'x = "C:\\Users\\me"\nname = ', "backslashes in single quotes"),
        ('left = ["B", "Left"]', 'left = ["B", "Lft"]', "actions.left.1: .* Did you mean 'Left'"),
        ("lap = { address", "laps = { address", "lacks lap. Is 'laps' misspelt"),
        ("[tracks.meadow]", '[tracks."=1+1"]', "A name is up to 60 letters"),
        ("format = 1", "format =\xa01", "no-break space"),
        ('until = "track"', 'until = "trak"', "Did you mean 'track'"),
        ("step_limit", "steps_limit", "rules: .* Did you mean 'step_limit'"),
        ("[training]", "[training]\nsetps = 3", "Did you mean 'steps'"),
        ("until = { scene = 2 }", "until = { scene = 2 }\nframes = 5", "only one of"),
        ("[rules]", "[rules", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    with pytest.raises(UserError, match=message):
        load_game(edited_game(tmp_path, old, new))
