"""One EmuHawk process, driven through emulator_lua/bridge.lua."""

import contextlib
import hashlib
import io
import json
import os
import re
import secrets
import shutil
import socket
import time
import weakref
import zipfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import numpy as np
from PIL.PngImagePlugin import PngImageFile

import emulator_lua
from actors.emulators.base import (
    SCREEN_COLUMNS,
    SCREEN_ROWS,
    Button,
    EmulatorLost,
    Picture,
    Values,
    Variable,
    on_one_pad,
)
from actors.emulators.bizhawk_install import Install, missing_packages
from actors.emulators.comm_socket import CommSocket
from actors.emulators.xvfb import virtual_display
from hotlap_core.errors import UserError
from hotlap_core.processes.child import Child
from hotlap_core.storage.scratch import TEMPORARY_FOLDER_VARIABLES, scratch_folder

PROTOCOL = 2
BRIDGE = Path(emulator_lua.__file__).with_name("bridge.lua")
START_SECONDS = 45.0
CALL_SECONDS = 10.0
_SLOWEST_FRAMES_PER_SECOND = 30
_LOG_LINES = 3
_MONO_SOCKET_BYTES = len("/CoreFxPipe_bizhawk-pid-1234567-IPCKeyInput")


@contextlib.contextmanager
def launched(install: Install, rom: bytes, script: Path) -> Iterator[tuple[CommSocket, Path, str]]:
    """Starts EmuHawk on a script. Yields the socket, its private folder and the launch's secret."""
    with contextlib.ExitStack() as stack:
        name = stack.enter_context(scratch_folder(_MONO_SOCKET_BYTES))
        folder, secret = Path(name), secrets.token_hex(16)
        config, log_path = folder / "config.ini", folder / "log.txt"
        config.write_text(json.dumps(install.config(folder)))
        (folder / "game.sfc").write_bytes(rom)
        log = stack.enter_context(log_path.open("ab"))
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.settimeout(0.1)
        command = install.command(config, listener.getsockname()[1], script, folder / "game.sfc")
        # A dumb terminal keeps colour codes out of the log.
        environment = os.environ | {"HOTLAP_SECRET": secret, "TERM": "dumb"}
        environment |= dict.fromkeys(TEMPORARY_FOLDER_VARIABLES, name)
        try:
            if not install.windows:
                environment |= stack.enter_context(virtual_display(folder, log))
            child = Child(command, 0, folder, env=environment, cwd=folder, stdout=log, stderr=log)
            stack.callback(child.close)
            deadline, connection = time.monotonic() + START_SECONDS, None
            while not connection:
                if (status := child.exit_status()) is not None:
                    raise EmulatorLost(f"EmuHawk ended at once, with status {status}")
                if time.monotonic() > deadline:
                    raise EmulatorLost(f"EmuHawk did not connect in {START_SECONDS:.0f} s")
                with contextlib.suppress(TimeoutError):
                    connection = stack.enter_context(
                        contextlib.closing(CommSocket(listener.accept()[0]))
                    )
            listener.close()
            connection.allow(START_SECONDS)
            yield connection, folder, secret
        except EmulatorLost as error:
            raise EmulatorLost(_with_clues(error, install, log_path)) from None


def _native_size(picture: Picture) -> Picture:
    """High-resolution modes double the width or height. The main screen is in the odd columns."""
    down, across = picture.shape[0] // SCREEN_ROWS, picture.shape[1] // SCREEN_COLUMNS
    return picture[::down, across - 1 :: across][:SCREEN_ROWS]


def _with_clues(error: EmulatorLost, install: Install, log: Path) -> str:
    lines = log.read_text("utf-8", errors="replace").splitlines()
    # Stack frames and the sound library's complaints say nothing of the cause.
    telling = [line for line in lines if line.strip() and not line.startswith((" ", "ALSA", "AL "))]
    ending = " / ".join(line[:200] for line in telling[-_LOG_LINES:])
    text = f"{error}. Its output ends: {ending or 'nothing'}"
    if not install.windows and (packages := missing_packages()):
        text += f"\nOn Debian or Ubuntu, try: apt install {' '.join(packages)}"
    return text


def decode_picture(message: bytes) -> Picture:
    """Its width, its height and its pixels as BGRA, or else a PNG."""
    try:
        if shape := re.match(rb"(\d+) (\d+) ", message):
            pixels = np.frombuffer(message, np.uint8, offset=shape.end())
            return _native_size(pixels.reshape(int(shape[2]), int(shape[1]), 4)[..., 2::-1])
        image = PngImageFile(io.BytesIO(message))
        return _native_size(np.asarray(image if image.mode == "RGB" else image.convert("RGB")))
    except (SyntaxError, OSError, ValueError) as error:
        raise EmulatorLost(f"EmuHawk sent a damaged picture ({error})") from None


class BizHawk:
    def __init__(self, install: Install, rom: bytes, variables: Mapping[str, Variable]) -> None:
        self._version = install.version
        self._variables = dict(variables)
        with contextlib.ExitStack() as stack:
            self._connection, self._folder, secret = stack.enter_context(
                launched(install, rom, BRIDGE)
            )
            self._check_greeting(self._reply(), secret, rom)
            places = (f"{each.address}:{each.size_bytes}" for each in variables.values())
            self._call(f"watch {' '.join(places)}")
            self.hold((), 1)
            self._finalizer = weakref.finalize(self, stack.pop_all().close)

    @staticmethod
    def _check_greeting(words: list[str], secret: str, rom: bytes) -> None:
        protocol, told_secret, rom_hash, *_ = *words, "", "", ""
        if not secrets.compare_digest(told_secret.encode(), secret.encode()):
            raise EmulatorLost("Something other than our EmuHawk connected to its port")
        if protocol != str(PROTOCOL):
            raise UserError(
                f"{BRIDGE} speaks protocol {protocol}, not {PROTOCOL}. Reinstall Hotlap."
            )
        # BizHawk reports whichever kind of hash its database has for the game.
        if rom_hash.lower() not in (hashlib.sha1(rom).hexdigest(), hashlib.md5(rom).hexdigest()):
            raise UserError(f"EmuHawk did not load the ROM: it reports the hash '{rom_hash}'.")

    def _receive(self) -> bytes:
        message = self._connection.receive()
        if message.startswith(b"error "):
            raise EmulatorLost(f"The Lua bridge failed: {message[6:].decode(errors='replace')}")
        return message

    def _reply(self) -> list[str]:
        return self._receive().decode(errors="replace").split()[1:]

    def _request(self, request: str, frames: int = 0) -> None:
        self._connection.allow(CALL_SECONDS + frames / _SLOWEST_FRAMES_PER_SECOND)
        self._connection.send(request)

    def _call(self, request: str) -> list[int]:
        self._request(request)
        return list(map(int, self._reply()))

    def hold(self, buttons: Collection[Button], frames: int) -> tuple[Picture, Values]:
        self._request(f"hold {frames} {' '.join(on_one_pad(buttons))}", frames)
        message = self._receive()
        self._connection.acknowledge()
        picture = decode_picture(message)
        pairs = zip(self._variables.items(), map(int, self._reply()), strict=True)
        return picture, {name: variable.value(raw) for (name, variable), raw in pairs}

    def read_words(self, address: int, count: int) -> list[int]:
        return self._call(f"words {address} {count}")

    def save(self) -> object:
        return self._call("save")[0]

    def load(self, state: object) -> None:
        self._call(f"load {state}")

    def load_file(self, path: Path) -> None:
        # Checked here, because EmuHawk answers a foreign state with a dialog.
        try:
            with zipfile.ZipFile(path) as archive:
                version = archive.open("BizVersion.txt").read(200).decode("utf-8-sig", "replace")
                names_core = "SyncSettings.json" in archive.namelist()  # from 2.11 on
                core = archive.open("SyncSettings.json").read(2**16) if names_core else b"Snes9x"
        except (zipfile.BadZipFile, KeyError):
            raise UserError(
                f"{path} is not a BizHawk save state. Save one in EmuHawk, or use the emulator "
                "that made it."
            ) from None
        if self._version not in version.split():
            raise UserError(
                f"{path} is from BizHawk '{version.strip()}', and this is {self._version}. "
                "Save it again in this version."
            )
        foreign = UserError(
            f"{path} is damaged, or from another core or game. Save it again on the Snes9x core."
        )
        if b"Snes9x" not in core:
            raise foreign
        try:
            self._call(f"load_file {shutil.copyfile(path, self._folder / 'start.State')}")
        except EmulatorLost as error:
            raise foreign from error

    def close(self) -> None:
        self._finalizer()
