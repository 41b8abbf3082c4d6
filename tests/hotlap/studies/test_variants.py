import pytest

from hotlap.store.run_folder import begin
from hotlap.studies.compare import variant_settings
from hotlap.studies.study_setup import study_folder
from hotlap.studies.trials import trial_settings
from hotlap.studies.variants import parse_dimensions, parse_variants
from hotlap_core.errors import UserError
from tests.support import variant


def test_banana_compares_the_published_four_on_the_original_recipe():
    every = variant_settings({"game": "Banana"}, None, "plain, Double,dueling,both,")
    switches = {name: (each.double, each.dueling) for name, each in every.items()}
    assert switches == {"plain": (0, 0), "double": (1, 0), "dueling": (0, 1), "both": (1, 1)}
    study = every["both"]
    assert (study.batch_size, study.replay_ratio, study.target_tau) == (64, 16, 0.001)
    assert (study.learning_rate, study.loss, study.steps) == (5e-4, "squared", 300_000)


def test_only_naming_a_recipe_changes_it_and_rainbow_explores_without_its_noise():
    every = variant_settings({"game": "banana"}, None, "n_step=3,rainbow,rainbow+noisy=false")
    assert [each.recipe for each in every.values()] == ["original", "rainbow", "rainbow"]
    assert [each.epsilon_start for each in every.values()] == [1, 0, 1]


def test_every_variant_gets_the_games_steps_and_the_flags(tmp_path):
    file = tmp_path / "=my+file.toml"
    file.write_text("steps = 7\nseed = 9\nn_step = 2\ndiscount = 0.5")
    names = f"original,default,{file},rainbow+learning-rate=1e+0"
    every = variant_settings({"discount": 0.9}, None, names)
    assert list(every) == ["original", "default", "my+file", "rainbow+learning_rate=1e+0"]
    shared = {(each.steps, each.seed, each.discount, each.serial) for each in every.values()}
    assert shared == {(50_000, 0, 0.9, True)}
    assert (every["my+file"].n_step, every["original"].network) == (2, "original")
    assert [(each.noisy, each.learning_rate) for each in every.values()][-1] == (True, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("duelling", "Did you mean 'dueling'"),
        ("plain,Plain", "both called"),
        ("n_stp=2", "Did you mean 'n_step'"),
        ("n_step=many", "n_step: Input should be a valid integer"),
        ("seed=2", "same for every trial"),
        ("discount=0.5", "--discount would override"),
        ("nature+rainbow", "two different recipes"),
        ("none.toml", "Cannot read"),
        (" , ", "names nothing"),
    ],
)
def test_a_mistaken_variant_is_named(text, message):
    with pytest.raises(UserError, match=message):
        parse_variants(text, {"discount": 0.9})


def test_lists_and_ranges_take_the_type_of_their_setting():
    texts = [
        "n-step=1..5",
        "discount=0..1",
        "replay_capacity=1e4,20_000,1e4",
        "loss=huber, squared",
    ]
    found = {name: (d.values, d.is_range) for name, d in parse_dimensions(texts, {}).items()}
    assert repr(found) == repr(
        {
            "n_step": ([1, 5], True),
            "discount": ([0.0, 1.0], True),
            "replay_capacity": ([10_000, 20_000], False),
            "loss": (["huber", "squared"], False),
        }
    )


@pytest.mark.parametrize(
    "text", ["n_step", "n_step=", "n_step=5..1", "n_step=1..99", "loss=a..b", "noisy=0..1"]
)
def test_a_mistaken_dimension_is_refused(text):
    with pytest.raises(UserError, match=text.partition("=")[0]):
        parse_dimensions([text], {})


def test_a_recipe_for_the_whole_study_sets_its_length():
    every = variant_settings({"recipe": "qualifying"}, None, "plain,both")
    assert {each.steps for each in every.values()} == {160_000}


def test_a_variant_of_another_game_is_refused(tmp_path):
    (file := tmp_path / "mine.toml").write_text('game = "cartpole"')
    assert variant_settings({"game": "CartPole-v1"}, None, str(file))["mine"].game == "CartPole-v1"
    with pytest.raises(UserError, match="for the game cartpole, and this study is of racer"):
        variant_settings({}, None, f"default,{file}")


def test_a_study_does_not_reuse_trials_of_a_game_that_has_been_edited(tmp_path):
    def reopen(text):
        settings = trial_settings({"game": variant(tmp_path, text, "racer")})
        with study_folder(tmp_path / "study", settings):
            return settings

    settings = reopen("rules.patience_steps = 20")
    (trial := tmp_path / "study/plain/seed-0").mkdir(parents=True)
    begin(trial, settings)
    reopen("# the same, in other words\n[rules]\npatience_steps = 20")
    with pytest.raises(UserError, match="has changed since"):
        reopen("rules.patience_steps = 21")
