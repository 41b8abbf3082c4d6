import codecs
from pathlib import Path

import pytest

from actors.exploration import epsilon
from actors.games.racing.game_loader import BUNDLED_FOLDER, BUNDLED_GAMES
from benchmarks.inputs import RACER
from hotlap.cli.main import app
from hotlap.run import machine, prepare
from hotlap.run.resolve_settings import capacity_was_chosen, resolve_settings
from hotlap.store import run_folder
from hotlap_core.config.recipes import RECIPES
from hotlap_core.config.settings import Settings
from hotlap_core.errors import UserError
from hotlap_core.processes.system import HOME_VARIABLE
from hotlap_core.storage.weight_files import POLICY_GROUP, write_weights
from learner.torch_network import QNetwork
from tests.support import variant


def test_the_defaults_are_the_designs():
    settings = resolve_settings({}, None)
    assert settings.steps <= 100_000
    assert (settings.batch_size, settings.replay_ratio) == (32, 8)
    assert (settings.target_period, settings.target_period_unit) == (500, "steps")


def test_flags_override_the_file_which_overrides_the_recipe_and_the_game(tmp_path):
    path = tmp_path / "mine.toml"
    text = 'recipe = "Nature"\r\nn_step = 3\r\nseed = 1\r\nreplay_capacity = 1e5\r\n'
    path.write_bytes(codecs.BOM_UTF8 + text.encode())
    settings = resolve_settings({"seed": 2}, path)
    assert (settings.seed, settings.n_step, settings.network) == (2, 3, "nature")
    assert settings.steps == resolve_settings({}, None).steps
    assert settings.in_updates(settings.target_period, settings.target_period_unit) == 125


@pytest.mark.parametrize("flags", [{"minutes": 5}, *({"recipe": name} for name in RECIPES)])
def test_a_runs_settings_file_gives_the_same_settings_as_a_config(tmp_path, flags):
    settings = resolve_settings(flags, None)
    run_folder.begin(tmp_path, settings)
    assert resolve_settings({}, tmp_path / "settings.toml") == settings


def test_a_recipe_that_a_config_would_override_is_refused(tmp_path):
    run_folder.begin(tmp_path, resolve_settings({}))
    with pytest.raises(UserError, match=r"two different recipes .*: default and nature"):
        resolve_settings({"recipe": "nature"}, tmp_path / "settings.toml")


@pytest.mark.parametrize("count", ["1e5", "100_000", "100000.0", '"1e5"', '"100,000"', "0x186A0"])
def test_a_count_may_be_written_as_people_write_it(tmp_path, count):
    (tmp_path / "mes réglages.toml").write_text(f"steps = {count}")
    assert resolve_settings({}, tmp_path / "mes réglages.toml").steps == 100_000
    _, bound, _ = app.parse_args(["train", "--steps", count.strip('"')])
    assert bound.kwargs["settings"].steps == 100_000


@pytest.mark.parametrize("count", ["1.5", '"1,5"', '"100.000,5"', "true", '"1e400"', "1e400"])
def test_what_is_not_a_count_is_refused(tmp_path, count):
    (tmp_path / "mine.toml").write_text(f"steps = {count}")
    with pytest.raises(UserError, match=r"mine\.toml: steps: "):
        resolve_settings({}, tmp_path / "mine.toml")


def test_names_take_any_case_and_paths_a_tilde(tmp_path, monkeypatch):
    monkeypatch.setenv(HOME_VARIABLE, str(tmp_path))
    (tmp_path / "a b.toml").write_text(
        'game = "RACER"\nnetwork = "Nature"\nstart = "~/é.state"', "utf-8"
    )
    settings = resolve_settings({}, Path("~/a b.toml"))
    assert (settings.game, settings.network) == ("racer", "nature")
    assert settings.start == [tmp_path / "é.state"]
    _, bound, _ = app.parse_args(["train", "--emulator", "BizHawk"])
    assert bound.kwargs["settings"].emulator == "bizhawk"


def test_minutes_alone_replace_the_default_length():
    assert resolve_settings({"minutes": 600}, None).steps is None
    assert resolve_settings({"minutes": 600, "steps": 5}, None).steps == 5


@pytest.mark.parametrize(
    ("settings", "device", "cores", "expected"),
    [
        ({}, "cpu", 1, (1, 1)),
        ({}, "cpu", 2, (1, 1)),
        ({}, "cpu", 16, (12, 4)),
        ({}, "cuda", 16, (15, 1)),
        ({"actors": 4}, "cpu", 2, (4, 1)),
        ({"actors": 1}, "cpu", 4, (1, 3)),
        ({"serial": True}, "cpu", 16, (1, 1)),
    ],
)
def test_actors_and_learner_threads_fit_the_cores(settings, device, cores, expected):
    assert machine.share_cores(Settings(**settings), device, cores) == expected


@pytest.mark.parametrize(("network", "rate"), [("small", 1e-3), ("nature", 3e-4)])
def test_first_weights_get_the_learning_rate_of_their_own_network(tmp_path, network, rate):
    architecture = prepare.architecture_for(resolve_settings({"network": network}))
    groups = {POLICY_GROUP: QNetwork(architecture).arrays()}
    weights = tmp_path / write_weights(tmp_path, "first", architecture, groups)
    assert resolve_settings({"weights": weights}).learning_rate == rate


def test_a_games_default_replay_shrinks_to_what_fits(monkeypatch):
    monkeypatch.setattr(machine, "available_bytes", lambda: 4 * 10**9)
    settings = resolve_settings({"game": "fzero"}, gpu=True)
    assert (settings.steps, settings.replay_capacity) == (2_000_000, 1_000_000)
    assert not capacity_was_chosen(settings, {}, None)
    assert 400_000 < machine.fit_replay(settings, RACER, 1, may_shrink=True) < 500_000


def test_naming_bizhawk_chooses_it_unless_an_emulator_is_named(monkeypatch):
    assert resolve_settings({}).emulator == "snes9x"
    assert resolve_settings({"bizhawk": "~/BizHawk"}).emulator == "bizhawk"
    monkeypatch.setenv("HOTLAP_BIZHAWK", "/opt/BizHawk")
    assert resolve_settings({}).emulator == "bizhawk"
    assert resolve_settings({"emulator": "snes9x"}).emulator == "snes9x"


def test_a_replay_too_large_is_refused_with_a_size_that_fits():
    with pytest.raises(UserError, match=r"--replay-capacity \d+ fits") as refusal:
        machine.fit_replay(Settings(replay_capacity=10**10), RACER, 1)
    advised = int(str(refusal.value).split()[-2])
    machine.fit_replay(Settings(replay_capacity=advised), RACER, 1)


@pytest.mark.parametrize("gpu", [False, True])
@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("game", [*BUNDLED_GAMES, str(BUNDLED_FOLDER / "format-1/fzero.toml")])
def test_every_recipe_spends_most_of_its_length_learning_with_little_chance(game, recipe, gpu):
    settings = resolve_settings({"game": game, "recipe": recipe}, gpu=gpu)
    lone = settings.model_copy(update={"epsilon_restart": 0})
    half_way = settings.steps // 2
    in_updates = settings.epsilon_decay_unit == "updates"
    elapsed = settings.in_updates(half_way, "steps") if in_updates else half_way
    assert epsilon(lone, elapsed) == settings.epsilon_end <= 0.075
    assert settings.warmup_steps < settings.steps / 10


def test_the_long_recipes_keep_their_lengths_on_the_racer_and_grow_with_a_longer_game():
    def steps(game, recipe, **more):
        return resolve_settings({"game": game, "recipe": recipe}, **more).steps

    assert (steps("racer", "qualifying"), steps("racer", "touring")) == (160_000, 50_000)
    assert steps("fzero", "qualifying", endless=True) == 3.2 * steps("fzero", "default")
    assert steps("fzero", "default", endless=True) is None


def test_a_run_takes_the_games_gpu_defaults_only_when_a_gpu_learns(tmp_path, monkeypatch):
    game = variant(tmp_path, "[gpu_training]\nsteps = 70_000\nn_step = 2", "racer")
    for device, expected in (("cpu", (50_000, 4)), ("cuda", (70_000, 4))):
        monkeypatch.setattr("learner.devices.choose_device", lambda _, device=device: device)
        with prepare.new_run({"game": game, "n_step": 4}, None, tmp_path / device) as prepared:
            assert (prepared.settings.steps, prepared.settings.n_step) == expected
