"""From what the user typed and saved to one set of settings."""

from collections.abc import Iterable
from pathlib import Path

from actors.games.gymnasium.measured_settings import MEASURED
from actors.games.registry import (
    facts_of,
    game_source,
    kind_of,
    refuse_foreign_settings,
    settings_in_name,
)
from hotlap.store.policies import read_first_weights
from hotlap_core.config.parsing import expanded
from hotlap_core.config.recipes import RECIPES, Overrides, checked_settings, overlay, resolve
from hotlap_core.config.settings import Settings
from hotlap_core.config.user_code import code_hashes
from hotlap_core.config.user_files import read_toml
from hotlap_core.errors import UserError
from hotlap_core.model.architecture import Architecture

_SHAPING = (
    "demos",
    "observations",
    "action_masks",
    "game_arg",
    "inputs",
    "recipe",
    "network",
    "reward",
    "drop_actions",
)
"""Settings on which a game's defaults depend."""
_EPSILON_WITH_WEIGHTS = 0.1


def refuse_mixed_recipes(sources: Iterable[Overrides], what: str) -> None:
    """A run's settings file holds every value of its own recipe, so another would do nothing."""
    names = {each["recipe"].casefold() for each in sources if "recipe" in each}
    if len(names) > 1:
        raise UserError(
            f"There are two different recipes in {what}: {' and '.join(sorted(names))}. Drop one."
        )


def user_overrides(flags: Overrides, config: Path | None) -> Overrides:
    """What the user has asked for in so many words: the flags, over the file."""
    stored = checked_settings(read_toml(expanded(config)), config) if config else {}
    flags = checked_settings(flags)
    refuse_mixed_recipes([stored, flags], f"{config} and --recipe")
    return overlay(stored, flags)


def _network_of(theirs: Architecture) -> Overrides:
    of_the_game = {"frame_shape", "vector_size", "actions", "buttons", "pads_pictures", *MEASURED}
    network = theirs.model_dump(exclude={"encoder", *of_the_game}, exclude_none=True)
    return network | {"distributional": bool(theirs.atoms)}


def resolve_settings(
    flags: Overrides, config: Path | None = None, endless: bool = False, gpu: bool = False
) -> Settings:
    """`endless` drops the game's default length, and `gpu` takes its defaults for a GPU."""
    chosen = user_overrides(flags, config)
    source = game_source(name := chosen.get("game", Settings().game))
    refuse_foreign_settings(source, chosen)
    theirs = read_first_weights(chosen["weights"])[0] if chosen.get("weights") else None
    chosen = kind_of(source).complete(source, chosen, theirs)
    shaping: Overrides = {"network": theirs.network} if theirs else {}
    shaping |= {name: chosen[name] for name in _SHAPING if name in chosen}
    facts = facts_of(Settings(game=source, **shaping))
    if len(facts.frame_shape) == 1 and chosen.get("recolour_share"):
        raise UserError(f"--recolour-share is only for pictures. Drop it for {source}.")
    defaults = overlay(facts.defaults, facts.gpu_defaults if gpu else {}, settings_in_name(name))
    chosen |= {"game": source}
    settings = resolve(defaults, chosen, facts.category, endless)
    hashes = code_hashes(*settings.own_code, theirs.network if theirs else "")
    settings = settings.model_copy(update={"code_hashes": hashes})
    if not theirs:
        if settings.distributional and not settings.value_limit:
            limit = kind_of(source).measured_value_limit(settings)
            return settings.model_copy(update={"value_limit": limit})
        return settings
    # Few enough random actions for the weights to drive.
    epsilon = min(settings.epsilon_start, max(_EPSILON_WITH_WEIGHTS, settings.epsilon_end))
    defaults |= _network_of(theirs)
    chosen = {"epsilon_start": epsilon} | chosen | {"code_hashes": hashes}
    return resolve(defaults, chosen, facts.category, endless)


def capacity_was_chosen(settings: Settings, flags: Overrides, config: Path | None) -> bool:
    """False if the replay's size is only the game's default, which may shrink to what fits."""
    recipe = RECIPES[settings.recipe][facts_of(settings).category]
    return "replay_capacity" in user_overrides(flags, config) | recipe
