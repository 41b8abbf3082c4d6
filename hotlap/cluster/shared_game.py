"""A game as the head sends it to a worker: rules and save states, but never the ROM."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
from numpy.typing import NDArray

from actors.games.game_file import BUNDLED_FOLDER, load_game
from actors.games.opening import game_for, is_racing
from actors.games.roms import read_rom
from actors.games.start_files import is_start_file
from hotlap.choosing import choose_settings
from hotlap_core.errors import UserError
from hotlap_core.recipes import Layer
from hotlap_core.settings import Settings

States = dict[str, NDArray[Any]]
_OF_ONE_MACHINE = {"game", "emulator", "bizhawk", "rom", "any_rom", "start", "actors", "weights"}


def _sha1(rom: bytes) -> str:
    return hashlib.sha1(rom).hexdigest()


def pack(settings: Settings) -> tuple[Settings, str, States]:
    """The settings without this machine's paths, the game file's text, and its save states."""
    if not is_racing(settings.game):
        return settings, "", {}
    game = game_for(settings)
    values = game.model_dump(
        mode="json", exclude_unset=True, exclude_none=True, exclude={"training"}
    )
    values["rom"] = {"sha1": _sha1(read_rom(game, settings.rom, settings.any_rom))}
    states: States = {}
    for name, track in values["tracks"].items():
        # Actors on other machines never race, so they need only the tracks that they train on.
        if (path := track.pop("state", None)) and name in game.training_tracks:
            track["state"] = (
                f"start-{len(states)}.{'toml' if is_start_file(Path(path)) else 'state'}"
            )
            states[track["state"]] = np.fromfile(path, np.uint8)
    return Settings(**settings.model_dump(exclude=_OF_ONE_MACHINE)), tomli_w.dumps(values), states


def unpack(shared: Settings, text: str, states: States, folder: Path, flags: Layer) -> Settings:
    """The head's settings, with this machine's own ROM, emulator and number of actors."""
    if not text:
        return shared.model_copy(update={"actors": flags.get("actors")})
    path = folder / "game.toml"
    path.write_text(text, encoding="utf-8")
    for name, contents in states.items():
        contents.tofile(folder / name)
    game, own = load_game(str(path)), choose_settings(flags | {"game": str(path)})
    bundled = {_sha1(rom.read_bytes()): rom for rom in BUNDLED_FOLDER.glob("*.sfc")}
    rom = own.rom or bundled.get(game.rom.sha1)
    if (found := _sha1(read_rom(game, rom, any_rom=True))) != game.rom.sha1:
        raise UserError(
            f"{rom} has SHA-1 {found}, but the head plays {game.name} with {game.rom.sha1}. "
            "Give --rom a copy of the same ROM."
        )
    return shared.model_copy(update=own.model_dump(include=_OF_ONE_MACHINE) | {"rom": rom})
