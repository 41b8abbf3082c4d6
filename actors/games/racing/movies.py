"""BizHawk's .bk2 movies: a zip of a header, the core's settings and a line of buttons a frame."""

import hashlib
import io
import json
import re
import zipfile
import zlib
from functools import cache
from pathlib import Path

from actors.emulators.base import Button, on_one_pad
from actors.games.racing.game_loader import BUNDLED_GAMES, load_game
from actors.games.racing.roms import rom_hash
from actors.games.racing.tapes import MOST_FRAMES, Held, Tape, held
from hotlap_core.errors import UserError

SUFFIX = ".bk2"
_LETTERS: dict[Button, str] = {
    "Up": "U", "Down": "D", "Left": "L", "Right": "R", "Select": "s", "Start": "S",
    "Y": "Y", "B": "B", "X": "X", "A": "A", "L": "l", "R": "r",
}  # fmt: skip
_CONTROLS = [["Reset", "Power"], *([f"P{pad} {name}" for name in _LETTERS] for pad in (1, 2))]
_LOG_KEY = "".join("#" + "".join(f"{name}|" for name in group) for group in _CONTROLS)
_SETTINGS_TYPE = "BizHawk.Emulation.Cores.Nintendo.SNES9X.Snes9x+SyncSettings"
_PAD_OR_NOTHING = (1, 0)
_OPPOSITES = ({"Left", "Right"}, {"Up", "Down"})
_MOST_MEMBER_BYTES = 2**26
# EmuHawk pauses on a movie's last frame, so this lets a viewer see the finish.
_AFTER_FRAMES = 180


def is_movie(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX


@cache
def _line(buttons: Held) -> str:
    pad = on_one_pad(buttons)
    marks = "".join(mark if name in pad else "." for name, mark in _LETTERS.items())
    return f"|..|{marks}|{'.' * len(marks)}|"


def movie_bytes(tape: Tape, game_name: str, rom: bytes, author: str) -> bytes:
    header = {
        "MovieVersion": "BizHawk v2.0.0", "Platform": "SNES", "Core": "Snes9x",
        "GameName": game_name, "Author": author, "SHA1": rom_hash(rom).upper(), "rerecordCount": 0,
    }  # fmt: skip
    ports = {"$type": f"{_SETTINGS_TYPE}, BizHawk.Emulation.Cores", "LeftPort": 1, "RightPort": 1}
    # Hotlap's emulators stand one idle frame after power-on, and a movie begins before it.
    frames: Tape = [(), *tape, *[()] * _AFTER_FRAMES]
    members = {
        "Header.txt": [f"{key} {value}" for key, value in header.items()],
        "SyncSettings.json": [json.dumps({"o": ports}, separators=(",", ":"))],
        "Input Log.txt": ["[Input]", f"LogKey:{_LOG_KEY}", *map(_line, frames), "[/Input]"],
    }
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, lines in members.items():
            archive.writestr(name, "\n".join([*lines, ""]))
    return file.getvalue()


def _members(path: Path) -> tuple[list[str], list[str], list[str]]:
    """The lines of the header, of the input log, and of the core's settings if it has any."""

    def lines(name: str) -> list[str]:
        if archive.getinfo(name).file_size > _MOST_MEMBER_BYTES:
            raise UserError(f"{path} is over an hour long, which is the most that Hotlap plays.")
        return archive.read(name).decode("utf-8-sig", "replace").splitlines()

    try:
        with zipfile.ZipFile(path) as archive:
            settings = lines(name) if (name := "SyncSettings.json") in archive.namelist() else []
            return lines("Header.txt"), lines("Input Log.txt"), settings
    except OSError as error:
        raise UserError(f"Cannot read the movie {path}: {error.strerror}.") from None
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError, ValueError):
        raise UserError(f"{path} is damaged, or is not a BizHawk .bk2 movie.") from None


def _fields(lines: list[str]) -> dict[str, str]:
    return {key: value.strip() for key, _, value in (line.partition(" ") for line in lines)}


def _named_hash(header: dict[str, str]) -> str:
    return header.get("SHA1", "").rpartition(":")[2].lower()


def bundled_game_of(path: Path) -> str:
    """If none has its ROM, the default game, which will say so."""
    named = _named_hash(_fields(_members(path)[0]))
    return next((name for name in BUNDLED_GAMES if load_game(name).rom.sha1 == named), "racer")


def _check_header(path: Path, header: dict[str, str], rom: bytes) -> None:
    for key, wanted in (("Platform", "SNES"), ("Core", "Snes9x")):
        if (found := header.get(key, "")) != wanted:
            raise UserError(f"{path} is for the {key.lower()} {found[:40]!r}, not {wanted}.")
    for key, fault in (
        ("StartsFromSavestate", "starts from a save state"),
        ("StartsFromSaveRam", "starts from a saved game"),
        ("PAL", "is for a PAL console"),
    ):
        if header.get(key, "").lower() in ("true", "1"):
            raise UserError(f"{path} {fault}. Hotlap plays NTSC movies from power-on.")
    # For a game in its database, BizHawk can write an MD5 under this key.
    named = _named_hash(header)
    if named and named not in (rom_hash(rom), hashlib.md5(rom, usedforsecurity=False).hexdigest()):
        raise UserError(
            f"{path} is for another ROM, called {header.get('GameName', '')[:60]!r}. "
            "Name its game, or give its ROM with --rom FILE."
        )


def _buttons(path: Path, controls: list[str], line: str) -> Held:
    if len(marks := line.strip().replace("|", "")) != len(controls):
        raise UserError(f"{path} is damaged: its input log has the line {line[:40]!r}.")
    pressed = {name for name, mark in zip(controls, marks, strict=True) if mark not in ". "}
    if others := pressed - set(_CONTROLS[1]):
        raise UserError(f"{path} presses {min(others)[:40]!r}. Hotlap plays only the first pad.")
    pad = {name for name in _LETTERS if f"P1 {name}" in pressed}
    # In a movie, opposite directions cancel.
    return held(pad.difference(*(pair for pair in _OPPOSITES if pair <= pad)))


def read_movie(path: Path, rom: bytes) -> Tape:
    header, log, settings = _members(path)
    _check_header(path, _fields(header), rom)
    ports = re.findall(r'"(?:Left|Right)Port": *(\d{1,3})', "".join(settings))
    if not all(int(port) in _PAD_OR_NOTHING for port in ports):
        raise UserError(f"{path} uses a controller other than a pad, which Hotlap cannot play.")
    key = next((line[7:] for line in log if line.startswith("LogKey:")), _LOG_KEY)
    controls = [name for name in key.strip().replace("#", "").split("|") if name]
    frames = [line for line in log if line.startswith("|")][1:]
    if len(frames) > MOST_FRAMES + _AFTER_FRAMES:
        raise UserError(f"{path} is over an hour long, which is the most that Hotlap plays.")
    meanings = {line: _buttons(path, controls, line) for line in dict.fromkeys(frames)}
    return [meanings[line] for line in frames]
