"""Named sets of settings, and the order in which sources of settings override each other."""

from typing import Any

from hotlap_core.errors import match_name
from hotlap_core.settings import Settings

Layer = dict[str, Any]

_ONE_STEP_UNIFORM: Layer = {
    "batch_size": 32,
    "replay_ratio": 8.0,
    "n_step": 1,
    "priority_exponent": 0.0,
    "discount": 0.99,
    "target_period": 500,
    "target_period_unit": "steps",
    "replay_capacity": 100_000,
    "epsilon_start": 1.0,
    "epsilon_spread": 1.0,
    "broadcast_updates": 50,
    "averaging_updates": 0,
}

RECIPES: dict[str, Layer] = {
    "default": {},
    "original": _ONE_STEP_UNIFORM
    | {
        "network": "original",
        "reward": "speed",
        "learning_rate": 1e-5,
        "warmup_steps": 25_000,
        "steps": 2_000_000,
        "epsilon_end": 0.075,
        "epsilon_decay": 185_000,  # 5e-6 an update
        "epsilon_decay_unit": "updates",
        "epsilon_restart": 0.7,
    },
    "nature": _ONE_STEP_UNIFORM
    | {
        "network": "nature",
        "learning_rate": 1e-4,
        "warmup_steps": 1_000,
        "epsilon_end": 0.02,
        "epsilon_decay": 3_000,
        "epsilon_decay_unit": "steps",
        "evaluation_share": 0.0,
    },
}


def overlay(*layers: Layer) -> Layer:
    """Later layers win. A length in steps or minutes replaces the whole length beneath it."""
    merged: Layer = {}
    for layer in layers:
        if layer.keys() & {"steps", "minutes"}:
            merged |= {"steps": None, "minutes": None}
        merged |= layer
    return merged


def resolve(game_defaults: Layer, chosen: Layer) -> Settings:
    """The game's defaults, under the recipe, under what the user chose."""
    recipe = match_name("recipe", chosen.get("recipe", "default"), RECIPES)
    settings = Settings(**overlay(game_defaults, RECIPES[recipe], chosen, {"recipe": recipe}))
    settings.check_together()
    return settings
