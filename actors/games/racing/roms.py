"""Reads a ROM as people keep it, and knows it by its hash."""

import hashlib
import zipfile
import zlib
from pathlib import Path

from actors.games.racing.game_file import Game
from actors.games.racing.game_loader import BUNDLED_FOLDER
from hotlap_core.errors import UserError

_COPIER_HEADER_BYTES = 512
_BANK_BYTES = 0x8000
_LARGEST_ROM_BYTES = 16 * 2**20
_OTHER_ARCHIVES = {b"7z\xbc\xaf": "7-Zip", b"Rar!": "RAR", b"\x1f\x8b\x08": "gzip"}


def _unzip(path: Path) -> bytes:
    try:
        with zipfile.ZipFile(path) as archive:
            names = [
                name
                for name in archive.namelist()
                if name.lower().endswith((".sfc", ".smc")) and not name.startswith("__MACOSX/")
            ]
            if len(names) != 1:
                raise UserError(f"{path} holds {len(names)} .sfc or .smc files. Unpack the ROM.")
            return archive.open(names[0]).read(_LARGEST_ROM_BYTES + 1)
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise UserError(f"Cannot unpack {path}: {error}. Unpack the ROM yourself.") from None


def _read(path: Path) -> bytes:
    try:
        # By its contents too, since Compose mounts every ROM under one name.
        if path.suffix.lower() == ".zip" or zipfile.is_zipfile(path):
            return _unzip(path)
        with path.open("rb") as file:
            return file.read(_LARGEST_ROM_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read the ROM {path}: {error.strerror}. Check --rom.") from None


def rom_hash(rom: bytes) -> str:
    return hashlib.sha1(rom).hexdigest()


def bundled_rom(sha1: str) -> Path | None:
    roms = BUNDLED_FOLDER.glob("*.sfc")
    return next((rom for rom in roms if rom_hash(_read(rom)) == sha1.lower()), None)


def read_rom(game: Game, chosen: Path | None = None, any_rom: bool = False) -> bytes:
    """The ROM without any copier header."""
    path = chosen or game.rom.file
    if not chosen and not (path and path.exists()):
        path = bundled_rom(game.rom.sha1) or path
    if path is None:
        raise UserError(f"{game.name} needs its ROM. Give your own copy with --rom FILE.")
    data = _read(path)
    rom = data[_COPIER_HEADER_BYTES:] if len(data) % 1024 == _COPIER_HEADER_BYTES else data
    found = rom_hash(rom)
    if found == game.rom.sha1.lower():
        return rom
    for signature, kind in _OTHER_ARCHIVES.items():
        if data.startswith(signature):
            raise UserError(f"{path} is a {kind} archive. Unpack the ROM from it, and name that.")
    if not rom or len(rom) % _BANK_BYTES:
        raise UserError(
            f"{path} is cut short or is not a SNES ROM: its size is not whole 32 KiB banks. "
            "Copy or unpack it again."
        )
    if any_rom:
        return rom
    releases = {sha1.lower(): f" (the {name} release)" for name, sha1 in game.rom.others.items()}
    raise UserError(
        f"{path} has {len(rom):,} bytes and SHA-1 {found}{releases.get(found, '')}, but "
        f"{game.name} expects {game.rom.sha1}.\nGive --rom that ROM. Or, to try this one in a new "
        "run, pass --any-rom to `hotlap check` and then to `hotlap train`."
    )
