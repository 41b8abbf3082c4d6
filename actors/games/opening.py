"""From a run's settings to its game, its emulator and its environment."""

import contextlib
import functools
import re
from collections.abc import Callable
from importlib.util import find_spec
from typing import NamedTuple

from actors.emulators.base import Emulator
from actors.emulators.bizhawk import BizHawk
from actors.emulators.bizhawk_install import find_install
from actors.games.game_file import BUNDLED_FOLDER, Game, Track, load_game
from actors.games.gymnasium_game import BANANA, GymnasiumGame
from actors.games.gymnasium_ids import find_id
from actors.games.playable import Playable
from actors.games.racing import RacingEnv
from actors.games.roms import read_rom
from hotlap_core.errors import UserError, match_name
from hotlap_core.recipes import Kind, Layer
from hotlap_core.records import Architecture
from hotlap_core.settings import Settings
from hotlap_core.spelling import expanded

_RACERS = sorted(path.stem for path in BUNDLED_FOLDER.glob("*.toml"))
_OVER_THE_RULES = {"step_limit", "mishap_penalty", "off_centre_penalty", "bootstrap_endings"}
_OPPOSITE_BUTTONS = {"Left": "Right", "Right": "Left", "L": "R", "R": "L"}


class GameFacts(NamedTuple):
    name: str
    kind: Kind
    frame_shape: tuple[int, ...]
    actions: int
    defaults: Layer
    training_tracks: list[str]
    solved_score: float | None = None
    """As a mean over 100 episodes."""
    mirrored_actions: list[int] | None = None
    """Only if the settings ask for mirroring."""

    def refuse_misfit(self, architecture: Architecture) -> None:
        if (architecture.frame_shape, architecture.actions) != (self.frame_shape, self.actions):
            raise UserError(
                f"These weights are for another view or other actions than {self.name}'s: they "
                f"read {architecture.frame_shape} and pick from {architecture.actions}, where it "
                f"gives {self.frame_shape} and takes {self.actions}."
            )


def game_source(name_or_path: str) -> str:
    """A bundled game's name or a Gymnasium id as it is spelt, or a game file's absolute path."""
    if name_or_path.lower().endswith(".toml"):
        return str(expanded(name_or_path).absolute())
    bundled = [*_RACERS, BANANA]
    name = re.sub(r"^(hotlap:)?hotlap/(\w+)(-v0)?$", r"\2", name_or_path.casefold())
    return name if name in bundled else find_id(name_or_path, bundled)


def is_racing(source: str) -> bool:
    return source in _RACERS or source.lower().endswith(".toml")


def game_for(settings: Settings) -> Game:
    """The user's save states, if there are any, take the place of the training tracks."""
    game = load_game(settings.game)
    for name, value in settings.model_dump(include=_OVER_THE_RULES, exclude_none=True).items():
        setattr(game.rules, name, value)
    if settings.start:
        own: dict[str, Track] = {}
        for path in settings.start:
            name = re.sub(r"^\W+|[^\w .'-]", "", path.stem)[:60] or "start"
            if name.casefold() in map(str.casefold, own):
                raise UserError(f"Two --start files are both called '{name}'. Rename one.")
            own[name] = Track(state=path)
        rest = {
            name: track.model_copy(update={"training": False})
            for name, track in game.tracks.items()
            if name.casefold() not in map(str.casefold, own)
        }
        game.tracks = own | rest
    return game


def _action_names(settings: Settings, game: Game) -> list[str]:
    dropped = {match_name("action", name, game.actions) for name in settings.drop_actions or ()}
    if len(game.actions) - len(dropped) < 2:
        raise UserError("--drop-actions must leave at least two actions.")
    return [name for name in game.actions if name not in dropped]


def _mirrored_actions(game: Game, names: list[str]) -> list[int]:
    buttons = [set[str](game.actions[name]) for name in names]
    opposites = [{_OPPOSITE_BUTTONS.get(button, button) for button in each} for each in buttons]
    for name, opposite in zip(names, opposites, strict=True):
        if opposite not in buttons:
            raise UserError(f"No action is the mirror image of '{name}'. Pass --no-mirror.")
    return list(map(buttons.index, opposites))


@functools.cache
def _gymnasium_facts(source: str) -> GameFacts:
    with contextlib.closing(GymnasiumGame(source)) as game:
        shape = game.observation_space.shape or ()
        kind: Kind = "pictures" if len(shape) > 1 else "vectors"
        # Bananas are so far apart that the usual range would leave most atoms unused.
        defaults = {"value_limit": 10.0} if source == BANANA else {}
        return GameFacts(game.name, kind, shape, game.actions, defaults, [], game.solved_score)


def facts_of(settings: Settings) -> GameFacts:
    if not is_racing(settings.game):
        return _gymnasium_facts(settings.game)
    game = game_for(settings)
    shape, names = (game.view.height, game.view.width), _action_names(settings, game)
    facts = GameFacts(game.name, "racing", shape, len(names), game.training, game.training_tracks)
    return (
        facts._replace(mirrored_actions=_mirrored_actions(game, names))
        if settings.mirror
        else facts
    )


def emulator_opener(settings: Settings, game: Game) -> Callable[[], Emulator]:
    """Checks all that can be checked without starting an emulator."""
    rom = read_rom(game, settings.rom, settings.any_rom)
    if settings.emulator == "bizhawk":
        return functools.partial(BizHawk, find_install(settings.bizhawk), rom, game.variables)
    if not find_spec("stable_retro"):
        raise UserError(
            "snes9x comes with stable-retro, which is not installed and has no build for Windows. "
            "Unpack BizHawk 2.9.1 or later, and pass --bizhawk DIR."
        )
    from actors.emulators.snes9x import Snes9x  # BizHawk's users need not load its core

    return functools.partial(Snes9x, rom, game.variables)


def describe_emulator(settings: Settings) -> str:
    if not is_racing(settings.game):
        return "Gymnasium"
    if settings.emulator == "bizhawk":
        return f"bizhawk {find_install(settings.bizhawk).version}"
    return settings.emulator


def open_race(settings: Settings, render_mode: str | None = None) -> RacingEnv:
    game = game_for(settings)
    opener, actions = emulator_opener(settings, game), _action_names(settings, game)
    return RacingEnv(game, opener, settings.reward, render_mode, actions)


def open_environment(settings: Settings, render_mode: str | None = None) -> Playable:
    if is_racing(settings.game):
        return open_race(settings, render_mode)
    return GymnasiumGame(settings.game, settings.step_limit, render_mode)
