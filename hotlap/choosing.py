"""From what the user typed and saved to one set of settings."""

import os
from collections.abc import Iterable
from pathlib import Path

from actors.emulators.bizhawk_install import FOLDER_VARIABLE
from actors.games.measured_settings import MEASURED, measured_settings
from actors.games.opening import facts_of, game_source, is_racing, settings_in_name
from hotlap.policies import read_first_weights
from hotlap.value_limits import with_measured_value_limit
from hotlap_core.errors import UserError
from hotlap_core.recipes import RECIPES, Layer, overlay, resolve
from hotlap_core.settings import Settings
from hotlap_core.spelling import expanded
from hotlap_core.user_files import read_toml, validated

_FOR_RACES = (
    "bizhawk",
    "emulator",
    "rom",
    "any_rom",
    "start",
    "controls",
    "reward",
    "drop_actions",
    "mirror",
    "mishap_penalty",
    "off_centre_penalty",
    "bootstrap_endings",
)
_EPSILON_WITH_WEIGHTS = 0.1


def checked(values: Layer, source: object = "Settings") -> Layer:
    """Naming a BizHawk folder also chooses that emulator, unless another is named beside it."""
    layer = validated(Settings, values, source).model_dump(exclude_unset=True)
    return ({"emulator": "bizhawk"} if layer.get("bizhawk") else {}) | layer


def refuse_mixed_recipes(layers: Iterable[Layer], what: str) -> None:
    """A run's settings file holds every value of its own recipe, so another would do nothing."""
    if len(names := {layer["recipe"].casefold() for layer in layers if "recipe" in layer}) > 1:
        raise UserError(
            f"There are two different recipes in {what}: {' and '.join(sorted(names))}. Drop one."
        )


def chosen_layer(flags: Layer, config: Path | None) -> Layer:
    """What the user has asked for in so many words: the flags, over the file."""
    stored = checked(read_toml(expanded(config)), config) if config else {}
    flags = checked(flags)
    refuse_mixed_recipes([stored, flags], f"{config} and --recipe")
    return overlay(stored, flags)


def refuse_racing_settings(source: str, chosen: Layer) -> None:
    """A game that is not a race would ignore them."""
    for name in () if is_racing(source) else _FOR_RACES:
        if name in chosen and chosen[name] != Settings.model_fields[name].default:
            raise UserError(f"--{name.replace('_', '-')} is only for races. Drop it for {source}.")


def _network_of(weights: Path) -> Layer:
    theirs, _ = read_first_weights(weights)
    of_the_game = {"frame_shape", "actions", "buttons", "pads_pictures", *MEASURED}
    network = theirs.model_dump(exclude=of_the_game, exclude_none=True)
    return network | {"distributional": bool(theirs.atoms)}


def _reading_of(source: str, chosen: Layer) -> Layer:
    """How a Gymnasium game is read: as chosen, or as its first weights read it, or as measured."""
    if is_racing(source):
        for name in (name for name in MEASURED if chosen.get(name)):
            flag = name.replace("_", "-")
            raise UserError(f"--{flag} is only for Gymnasium games. Drop it for {source}.")
        return {}
    if chosen.get("weights"):
        theirs, _ = read_first_weights(chosen["weights"])
        kind = "pictures" if theirs.pads_pictures else None if theirs.sees_pictures else "vectors"
        chosen = {"observations": kind, "observation_ranges": theirs.observation_ranges} | chosen
    return measured_settings(source, chosen)


def choose_settings(
    flags: Layer, config: Path | None = None, endless: bool = False, gpu: bool = False
) -> Settings:
    """`endless` drops the game's default length, and `gpu` takes its defaults for a GPU."""
    chosen = chosen_layer(flags, config)
    source = game_source(name := chosen.get("game", Settings().game))
    refuse_racing_settings(source, chosen)
    if os.getenv(FOLDER_VARIABLE) and is_racing(source):
        chosen = {"emulator": "bizhawk"} | chosen
    chosen |= _reading_of(source, chosen)
    facts = facts_of(Settings(game=source, observations=chosen.get("observations")))
    if facts.kind == "vectors" and chosen.get("recolour_share"):
        raise UserError(f"--recolour-share is only for pictures. Drop it for {source}.")
    defaults = overlay(facts.defaults, facts.gpu_defaults if gpu else {}, settings_in_name(name))
    chosen |= {"game": source}
    settings = resolve(defaults, chosen, facts.kind, endless)
    if not settings.weights:
        return with_measured_value_limit(settings, facts.kind)
    # Little enough chance for the weights to drive.
    epsilon = min(settings.epsilon_start, max(_EPSILON_WITH_WEIGHTS, settings.epsilon_end))
    defaults |= _network_of(settings.weights)
    return resolve(defaults, {"epsilon_start": epsilon} | chosen, facts.kind, endless)


def capacity_was_chosen(settings: Settings, flags: Layer, config: Path | None) -> bool:
    """False if the replay's size is only the game's default, which may shrink to what fits."""
    recipe = RECIPES[settings.recipe][facts_of(settings).kind]
    return "replay_capacity" in chosen_layer(flags, config) | recipe
