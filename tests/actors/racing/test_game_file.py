import codecs

import pytest

from actors.games.racing.game_loader import load_game
from hotlap_core.errors import UserError
from tests.support import PRO_ROM, RACER_TOML, edited_game, variant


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
        ("format = 2", "format =\xa02", "no-break space"),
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


def test_a_variant_holds_only_what_differs(tmp_path):
    text = """name = "mine"
        rules.patience_steps = 30
        tracks.gale = { training = true, driver = { slip_gain = 2 } }
        variables.destroyed = { address = 0x50 }"""
    game, parent = load_game(variant(tmp_path, text, "Racer-Pro")), load_game("racer-pro")
    assert game.rules == parent.rules.model_copy(update={"patience_steps": 30})
    assert game.training_tracks == ["harbour", "lagoon", "mesa", "gale"]
    assert game.tracks["gale"].select == {"course": 3}
    assert game.tuning("gale") == parent.driver.model_copy(update={"slip_gain": 2})
    assert game.variables["destroyed"].mask is None
    assert (game.rom.file, game.menu) == (PRO_ROM, load_game("fzero").menu)


def test_the_stand_in_differs_from_f_zero_only_in_its_name_rom_tracks_and_length():
    own = {"name", "rom", "tracks", "training", "gpu_training"}
    stand_in, fzero = (load_game(name).model_dump(exclude=own) for name in ("racer-pro", "fzero"))
    assert stand_in == fzero
    ours, theirs = (load_game(name).training.items() for name in ("racer-pro", "fzero"))
    assert dict(ours - theirs).keys() == {"steps", "replay_capacity"}


def test_a_path_is_relative_to_the_file_that_gives_it(tmp_path):
    (tmp_path / "base").mkdir()
    variant(tmp_path / "base", "tracks.mesa.state = 'a.state'\nrom.file = 'a.sfc'")
    game = load_game(variant(tmp_path, "tracks.gale.state = 'b.state'", "base/variant.toml"))
    paths = game.rom.file, game.tracks["mesa"].state, game.tracks["gale"].state
    assert paths == (tmp_path / "base/a.sfc", tmp_path / "base/a.state", tmp_path / "b.state")


def test_a_replaced_table_inherits_nothing(tmp_path):
    text = 'replaces = "actions"\n[actions]\nleft = "Left"\nright = "Right"'
    assert list(load_game(variant(tmp_path, text)).actions) == ["left", "right"]


def test_a_variants_training_table_also_outranks_its_parents_for_a_gpu(tmp_path):
    variant(tmp_path, "[gpu_training]\nsteps = 9\nn_step = 2\ndiscount = 0.5", name="base.toml")
    game = load_game(variant(tmp_path, "[training]\nminutes = 5\nn_step = 4", "base.toml"))
    settings = game.training | game.gpu_training
    assert (settings.get("steps"), settings["minutes"]) == (None, 5)
    assert (settings["n_step"], settings["discount"]) == (4, 0.5)


@pytest.mark.parametrize(
    ("parent", "text", "message"),
    [
        ("fzeor", "", "variant.toml: Unknown game 'fzeor'. Did you mean 'fzero'"),
        ("gone.toml", "", "Cannot read .*gone.toml"),
        ("variant.toml", "", "extends itself"),
        ("racer", 'replaces = ["trakcs"]', "Did you mean 'tracks'"),
        ("racer", 'replaces = ["rules"]', "rules: Field required"),
        ("racer", "tracks = 3", "tracks: Input should be a valid dictionary"),
        ("racer", "gpu_training = 3\ntraining.steps = 5", "gpu_training: Input should be"),
        ("racer", "gauges.fuel = 3", "lacks fuel"),
        ("racer", 'full_actions.left = "Left"', r"'left' is in both \[actions\] and"),
        ("racer", "gpu_training.setps = 1", r"\[gpu_training\]: .* Did you mean 'steps'"),
        ("racer", "rules.fork = { exist = 1 }", "rules.fork: .* Did you mean 'exists'"),
        ("racer", "format = 3", "format: Input should be 1 or 2"),
    ],
)
def test_a_mistake_in_a_variant_is_named(tmp_path, parent, text, message):
    with pytest.raises(UserError, match=message):
        load_game(variant(tmp_path, text, parent))
