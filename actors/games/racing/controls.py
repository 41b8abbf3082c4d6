"""The actions that an agent picks from, and how two sets of them correspond by their buttons."""

from collections.abc import Sequence

from actors.games.racing.game_file import Game
from hotlap_core.config.settings import Settings
from hotlap_core.errors import UserError, match_name
from hotlap_core.records import ButtonSet

_OPPOSITE_BUTTONS = {"Left": "Right", "Right": "Left", "L": "R", "R": "L"}


def chosen_actions(game: Game, settings: Settings) -> dict[str, ButtonSet]:
    """By name, in the order of the network's outputs."""
    if settings.controls == "full" and not game.full_actions:
        raise UserError(
            f"The game file of {game.name} has no [full_actions]. Drop --controls full."
        )
    offered = game.all_actions if settings.controls == "full" else game.actions
    dropped = {match_name("action", name, game.all_actions) for name in settings.drop_actions or ()}
    kept = {name: button_set(buttons) for name, buttons in offered.items() if name not in dropped}
    if len(kept) < 2:
        raise UserError("--drop-actions must leave at least two actions.")
    return kept


def button_set(buttons: Sequence[str]) -> ButtonSet:
    return tuple(sorted(set(buttons)))


def mirrored_actions(actions: dict[str, ButtonSet]) -> list[int]:
    """The number of each action's mirror image."""
    button_sets, mirrored = list(actions.values()), []
    for name, buttons in actions.items():
        opposite = button_set([_OPPOSITE_BUTTONS.get(button, button) for button in buttons])
        if opposite not in button_sets:
            raise UserError(f"No action is the mirror image of '{name}'. Pass --no-mirror.")
        mirrored.append(button_sets.index(opposite))
    return mirrored
