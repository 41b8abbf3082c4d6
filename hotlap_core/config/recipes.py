"""Named sets of settings, and the order in which sources of settings override each other."""

from typing import Any, Literal

from hotlap_core.config.settings import Settings
from hotlap_core.config.user_files import validated
from hotlap_core.errors import UserError, match_name

Overrides = dict[str, Any]
Category = Literal["racing", "pictures", "vectors"]

DEFAULTS: dict[Category, Overrides] = {
    "racing": {},
    "pictures": {
        "steps": 500_000,
        "discount": 0.99,
        "replay_capacity": 200_000,
        "epsilon_decay": 20_000,
    },
    "vectors": {
        "steps": 100_000,
        # Networks this small gain nothing from bf16, which would also round their inputs.
        "precision": "fp32",
        "loss": "squared",
        "batch_size": 128,
        "replay_ratio": 64.0,
        "learning_rate": 1e-3,
        # Each step is drawn so often that the network would otherwise learn the replay by heart.
        "weight_decay": 0.3,
        "discount": 0.99,
        "target_period": 100,
        "broadcast_updates": 16,
        "priority_exponent": 0.0,
        "epsilon_end": 0.03,
        "epsilon_decay": 10_000,
        "scout_hold_steps": 50,
    },
}
"""Beneath a game's own defaults."""
PIXEL_DEFAULTS: Overrides = {
    "centre_pictures": True,
    "mirror": True,
    "learning_rate": 1e-3,
    "learning_rate_halving": 8_000,
    "action_gap": 0.5,
    "target_period_unit": "steps",
    "averaging_updates": 2_000,
    "warmup_steps": 300,
    "epsilon_decay": 2_000,
    "epsilon_end": 0.01,
    "scout_hold_steps": 24,
    # A fast line passes close to the rails, and an agent that fears them never finds it.
    "mishap_penalty": 0.15,
}
"""For a race from pixels, under the RECIPES_ON_PIXEL_DEFAULTS."""
RECIPES_ON_PIXEL_DEFAULTS = ("default", "qualifying")
SCREEN_DEFAULTS: Overrides = {
    "centre_pictures": True,
    "learning_rate": 1e-3,
    "learning_rate_halving": 12_000,
    "adam_epsilon": 1e-5,
    "weight_decay": 0.1,
    "discount": 0.97,
    "n_step": 4,
    "action_gap": 0.6,
    "target_period_unit": "steps",
    "epsilon_decay": 4_000,
    "epsilon_end": 0.01,
    "scout_hold_steps": 50,
}
"""For a Gymnasium game's screen, under the default recipe and with the small network."""
LEAST_SCREEN_PIXELS = 64
"""On each side. A smaller picture is more likely a board, whose steps are whole moves."""
RAM_DEFAULTS: Overrides = {
    "precision": "fp32",
    # A network this small learns from eight times the samples in the time that the emulator takes.
    "batch_size": 128,
    "replay_ratio": 64.0,
    "learning_rate": 4e-3,
    "weight_decay": 0.05,
    "target_period": 50,
    "broadcast_updates": 8,
    "averaging_updates": 200,
    "warmup_steps": 200,
    "epsilon_decay": 1_000,
    "mirror": True,
}
"""For a race whose inputs are only numbers from RAM."""
DEMO_DEFAULTS: Overrides = {
    "learning_rate": 1e-3,
    "mirror": True,
    # The teacher has already explored.
    "warmup_steps": 200,
    "epsilon_start": 0.1,
}
"""For a race with demonstrations."""

_DUELING_DOUBLE: Overrides = {
    "double": True,
    "dueling": True,
    "noisy": False,
    "distributional": False,
    "loss": "huber",
    "batch_size": 32,
    "replay_ratio": 8.0,
    "n_step": 1,
    "priority_exponent": 0.0,
    "adam_epsilon": 1.5e-4,
    "weight_decay": 0.0,
    "discount": 0.99,
    "target_period": 500,
    "target_period_unit": "steps",
    "target_tau": 0.0,
    "replay_capacity": 100_000,
    "epsilon_start": 1.0,
    "epsilon_spread": 1.0,
    "scout_hold_steps": 0,
    "broadcast_updates": 50,
    "averaging_updates": 0,
}
_PLAIN_RACING: Overrides = {"controls": "basic", "mirror": False, "recolour_share": 0.0}
_ORIGINAL_RACER = _DUELING_DOUBLE | {
    "network": "original",
    "learning_rate": 1e-5,
    "warmup_steps": 25_000,
    "steps": 2_000_000,
    "epsilon_end": 0.075,
    "epsilon_decay": 185_000,  # 5e-6 an update
    "epsilon_decay_unit": "updates",
    "epsilon_restart": 0.7,
}
_BANANA_STUDY = _DUELING_DOUBLE | {
    "network": "original",
    "last_action": False,
    "loss": "squared",
    "batch_size": 64,
    "replay_ratio": 16.0,
    "learning_rate": 5e-4,
    "adam_epsilon": 1e-8,
    "target_tau": 0.001,
    "warmup_steps": 64,
    "steps": 300_000,  # 1,000 episodes
    "epsilon_end": 0.01,
    "epsilon_factor": 0.985,
    "epsilon_decay_unit": "episodes",
    "broadcast_updates": 8,  # before every chunk
    "evaluation_share": 0.0,
}
_NATURE = _DUELING_DOUBLE | {
    "network": "nature",
    "learning_rate": 1e-4,
    "warmup_steps": 1_000,
    "epsilon_end": 0.02,
    "epsilon_decay": 3_000,
    "epsilon_decay_unit": "steps",
    "evaluation_share": 0.0,
}
_RAINBOW: Overrides = {
    "double": True,
    "dueling": True,
    "noisy": True,
    "distributional": True,
    "n_step": 3,
    "priority_exponent": 0.5,
}
_LONG_AND_STEADY: Overrides = {
    "mirror": True,
    "adam_epsilon": 1e-5,
    "weight_decay": 0.1,
}
_QUALIFYING = _LONG_AND_STEADY | {
    "steps": 160_000,
    "discount": 0.96,
    "action_gap": 0.7,
    "averaging_updates": 4_000,
    # With less, a long run learns to ride the rails, and has no power left for the last lap.
    "mishap_penalty": 0.25,
    "bootstrap_endings": True,
}
_TOURING = _LONG_AND_STEADY | {
    "steps": 50_000,
    "replay_ratio": 16.0,
    "averaging_updates": 2_000,
    "recolour_share": 0.8,
    # A racing line leaves no room for a wind that the agent has never felt.
    "off_centre_penalty": 0.04,
}
_ONLY_NOISE_EXPLORES: Overrides = {"epsilon_start": 0.0, "epsilon_end": 0.0}

RECIPES: dict[str, dict[Category, Overrides]] = {
    "default": {category: {} for category in DEFAULTS},
    "original": {
        "racing": _ORIGINAL_RACER | _PLAIN_RACING | {"reward": "speed"},
        "pictures": _ORIGINAL_RACER,
        "vectors": _BANANA_STUDY,
    },
    "nature": dict.fromkeys(DEFAULTS, _NATURE) | {"racing": _NATURE | _PLAIN_RACING},
    "rainbow": dict.fromkeys(DEFAULTS, _RAINBOW),
    "qualifying": {"racing": _QUALIFYING},
    "touring": {"racing": _TOURING},
}
_STRETCHED = ("qualifying", "touring")
"""Their steps are for a game with these defaults, and grow in proportion for a longer one."""
_SHORT_GAME = {"steps": 50_000, "epsilon_decay": 5_000}
_EMULATOR_OF = {"bizhawk": "bizhawk", "core": "snes9x"}


def overlay(*sources: Overrides) -> Overrides:
    """Later sources win. A length in steps or minutes replaces the whole length beneath it."""
    merged: Overrides = {}
    for overrides in sources:
        if overrides.keys() & {"steps", "minutes"}:
            merged |= {"steps": None, "minutes": None}
        merged |= overrides
    return merged


def _stretched(recipe: Overrides, game_defaults: Overrides) -> Overrides:
    """Or the run would end while a long game's epsilon was still high."""
    game = Settings(**game_defaults)
    times = max(1, *((getattr(game, name) or 0) / short for name, short in _SHORT_GAME.items()))
    return recipe | {"steps": round(recipe["steps"] * times)}


def resolve(
    game_defaults: Overrides,
    chosen: Overrides,
    category: Category = "racing",
    endless: bool = False,
) -> Settings:
    """What the user chose, over the recipe, over the game's defaults, over its category's."""
    recipe = match_name("recipe", chosen.get("recipe", "default"), RECIPES)
    if category not in RECIPES[recipe]:
        raise UserError(f"The recipe '{recipe}' is only for races. Choose another.")
    sources = [DEFAULTS[category], game_defaults, {"steps": None} if endless else {}]
    own = RECIPES[recipe][category]
    sources.append(_stretched(own, game_defaults) if recipe in _STRETCHED else own)
    if recipe == "rainbow" and chosen.get("noisy", True):
        sources.append(_ONLY_NOISE_EXPLORES)
    settings = Settings(**overlay(*sources, chosen, {"recipe": recipe}))
    settings.check_together()
    return settings


def checked_settings(values: Overrides, source: object = "Settings") -> Overrides:
    """Naming a BizHawk folder or a core also chooses its emulator, unless that is named too."""
    overrides = validated(Settings, values, source).model_dump(exclude_unset=True)
    named = [each for path, each in _EMULATOR_OF.items() if overrides.get(path)]
    if len(named) > 1 and "emulator" not in overrides:
        raise UserError("--bizhawk and --core name two emulators. Drop one of them.")
    return ({"emulator": named[0]} if named else {}) | overrides
