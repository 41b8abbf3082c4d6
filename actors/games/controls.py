"""The actions that an agent picks from, and how two sets of them correspond by their buttons."""

from collections.abc import Sequence

from actors.games.game_file import Game
from hotlap_core.errors import UserError, match_name
from hotlap_core.records import Chord
from hotlap_core.settings import Settings

_OPPOSITE_BUTTONS = {"Left": "Right", "Right": "Left", "L": "R", "R": "L"}


def chosen_actions(game: Game, settings: Settings) -> dict[str, Chord]:
    """By name, in the order of the network's outputs."""
    if settings.controls == "full" and not game.full_actions:
        raise UserError(
            f"The game file of {game.name} has no [full_actions]. Drop --controls full."
        )
    offered = game.all_actions if settings.controls == "full" else game.actions
    dropped = {match_name("action", name, game.all_actions) for name in settings.drop_actions or ()}
    kept = {name: chord(buttons) for name, buttons in offered.items() if name not in dropped}
    if len(kept) < 2:
        raise UserError("--drop-actions must leave at least two actions.")
    return kept


def chord(buttons: Sequence[str]) -> Chord:
    return tuple(sorted(set(buttons)))


def mirrored_actions(actions: dict[str, Chord]) -> list[int]:
    """The number of each action's mirror image."""
    chords, mirrored = list(actions.values()), []
    for name, buttons in actions.items():
        opposite = chord([_OPPOSITE_BUTTONS.get(button, button) for button in buttons])
        if opposite not in chords:
            raise UserError(f"No action is the mirror image of '{name}'. Pass --no-mirror.")
        mirrored.append(chords.index(opposite))
    return mirrored
