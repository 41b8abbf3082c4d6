"""From a run's settings to its game, its emulator and its environment."""

import re
from collections.abc import Callable
from functools import partial

from actors.emulators.base import Emulator
from actors.emulators.bizhawk import BizHawk
from actors.emulators.bizhawk_install import find_install
from actors.games.game_file import Game, Track, load_game
from actors.games.racing import RacingEnv
from actors.games.roms import read_rom
from hotlap_core.errors import UserError
from hotlap_core.settings import Settings


def game_for(settings: Settings) -> Game:
    """The user's save states, if there are any, take the place of the training tracks."""
    game = load_game(settings.game)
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


def emulator_opener(settings: Settings, game: Game) -> Callable[[], Emulator]:
    """Checks all that can be checked without starting an emulator."""
    rom = read_rom(game, settings.rom, settings.any_rom)
    if settings.emulator == "bizhawk":
        return partial(BizHawk, find_install(settings.bizhawk), rom, game.variables)
    from actors.emulators.snes9x import Snes9x  # BizHawk's users need not load its core

    return partial(Snes9x, rom, game.variables)


def describe_emulator(settings: Settings) -> str:
    if settings.emulator == "bizhawk":
        return f"bizhawk {find_install(settings.bizhawk).version}"
    return settings.emulator


def open_environment(settings: Settings, render_mode: str | None = None) -> RacingEnv:
    game = game_for(settings)
    return RacingEnv(game, emulator_opener(settings, game), settings.reward, render_mode)
