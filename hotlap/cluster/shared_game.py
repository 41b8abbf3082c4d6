"""A game as the head sends it to a worker: rules and save states, but never the ROM."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actors.games.game_loader import load_game
from actors.games.kept_game import GAME_FILE, standalone_game
from actors.games.opening import is_racing
from actors.games.roms import read_rom, rom_hash
from hotlap.choosing import choose_settings
from hotlap_core.errors import UserError
from hotlap_core.recipes import Layer
from hotlap_core.settings import Settings

States = dict[str, NDArray[Any]]
_OF_ONE_MACHINE = {"game", "emulator", "bizhawk", "rom", "any_rom", "start", "actors", "weights"}


def pack(settings: Settings) -> tuple[Settings, str, States]:
    """The settings without this machine's paths, the game file's text, and its save states."""
    if not is_racing(settings.game):
        return settings, "", {}
    text, starts = standalone_game(settings, for_this_machine=False)
    states = {name: np.frombuffer(contents, np.uint8) for name, contents in starts.items()}
    return Settings(**settings.model_dump(exclude=_OF_ONE_MACHINE)), text, states


def unpack(shared: Settings, text: str, states: States, folder: Path, flags: Layer) -> Settings:
    """The head's settings, with this machine's own ROM, emulator and number of actors."""
    if not text:
        return shared.model_copy(update={"actors": flags.get("actors")})
    path = folder / GAME_FILE
    path.write_text(text, encoding="utf-8")
    for name, contents in states.items():
        contents.tofile(folder / name)
    game, own = load_game(str(path)), choose_settings(flags | {"game": str(path)})
    if (found := rom_hash(read_rom(game, own.rom, any_rom=True))) != game.rom.sha1:
        raise UserError(
            f"{own.rom} has SHA-1 {found}, but the head plays {game.name} with {game.rom.sha1}. "
            "Give --rom a copy of the same ROM."
        )
    return shared.model_copy(update=own.model_dump(include=_OF_ONE_MACHINE))
