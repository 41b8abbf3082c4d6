"""A game as files that stand alone, for a run folder or another machine. The ROM is not one."""

import tomllib
from pathlib import Path
from typing import Any

import tomli_w

from actors.games.kind import GAME_FILE
from actors.games.racing.from_settings import game_for
from actors.games.racing.game_file import Game
from actors.games.racing.roms import bundled_rom, read_rom, rom_hash
from actors.games.racing.start_files import is_start_file
from hotlap_core.config.settings import Settings
from hotlap_core.config.user_files import read_toml

_HEADING = """\
# The game as this run plays it: `extends` is resolved, and the starts beside this are copies.
# The settings in force are in settings.toml. To change the game, begin a new run.
"""


def standalone_game(settings: Settings, for_this_machine: bool) -> dict[str, bytes]:
    """The starts, and then the game file that names them. Only this machine gets the ROM's path."""
    # Without the settings that override its rules, which stay settings.
    game = game_for(Settings(game=settings.game, track=settings.track, start=settings.start))
    values = _with_defaults(game)
    sha1 = rom_hash(read_rom(game, settings.rom, settings.any_rom))
    values["rom"] = {"sha1": sha1}
    if for_this_machine and not bundled_rom(sha1) and (rom := settings.rom or game.rom.file):
        values["rom"]["file"] = str(rom.absolute())
    if not for_this_machine:  # they can hold paths, and the settings have taken them in
        del values["training"], values["gpu_training"]
    starts: dict[str, bytes] = {}
    for name, track in list(values["tracks"].items()):
        paths = {key: Path(track[key]) for key in ("state", "recorded_lap") if key in track}
        if not all(map(Path.is_file, paths.values())):
            del values["tracks"][name]  # it is not for training, or the run would have been refused
            continue
        for key, path in paths.items():
            track[key] = f"start-{len(starts)}.{'toml' if is_start_file(path) else 'state'}"
            starts[track[key]] = path.read_bytes()
    return starts | {GAME_FILE: (_HEADING + tomli_w.dumps(values)).encode()}


def is_same_game(folder: Path, settings: Settings) -> bool:
    """Whether the copy in the folder is what these settings would give today."""
    starts = standalone_game(settings, for_this_machine=False)
    text = starts.pop(GAME_FILE).decode()
    kept, today = map(Game.model_validate, (read_toml(folder / GAME_FILE), tomllib.loads(text)))
    kept.rom.file, kept.training, kept.gpu_training = None, {}, {}
    return kept == today and all((folder / name).read_bytes() == starts[name] for name in starts)


def _with_defaults(game: Game) -> dict[str, Any]:
    """Written out, so that a later release can change them."""
    values = game.model_dump(mode="json", exclude_none=True)
    for name, track in values["tracks"].items():
        track["driver"] = game.tuning(name).model_dump()
    for press in values["menu"]:
        if press.keys() & {"frames", "until"}:
            del press["taps"]
    return values
