"""A BizHawk folder: its version, what it needs from the system, and how to start it."""

import ctypes.util
import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hotlap_core.config.parsing import expanded
from hotlap_core.errors import UserError

FOLDER_VARIABLE = "HOTLAP_BIZHAWK"
OLDEST_VERSION = (2, 10)
# What Linux needs, and the Debian package that has it.
_PROGRAMS = {"mono": "mono-complete", "Xvfb": "xvfb"}
_LIBRARIES = {("lua5.4", "lua-5.4", "lua54"): "liblua5.4-0", ("openal",): "libopenal1"}


@dataclass(frozen=True)
class Install:
    folder: Path
    version: str
    windows: bool

    @property
    def program(self) -> Path:
        return self.folder / ("EmuHawk.exe" if self.windows else "EmuHawkMono.sh")

    def command(self, config: Path, port: int, script: Path, rom: Path) -> list[str]:
        # Through sh, since unpacking can drop the script's executable bit.
        program = [str(self.program)] if self.windows else ["sh", str(self.program)]
        socket = ["--socket_ip=127.0.0.1", f"--socket_port={port}"]
        return [*program, f"--config={config}", *socket, f"--lua={script}", str(rom)]

    def config(self, private_folder: Path) -> dict[str, Any]:
        """Most of these keys prevent a dialog, which would wait for ever."""
        return {
            "LastWrittenFrom": self.version,
            "UpdateAutoCheckEnabled": False,
            "SkipSuperuserPrivsCheck": True,
            "SoundEnabled": False,
            "SoundOutputMethod": 3,  # the dummy device
            "DispMethod": 1,  # GDI+
            "DispSpeedupFeatures": 0,  # do not draw the window
            "Unthrottled": True,
            "RunInBackground": True,
            "SingleInstanceMode": False,
            "PreferredCores": {"SNES": "Snes9x"},
            "Rewind": {"Enabled": False},
            # Keeps it away from the user's save RAM and states.
            "PathEntries": {
                "Paths": [
                    {"System": system, "Type": "Base", "Path": str(private_folder)}
                    for system in ("Global_NULL", "SNES")
                ]
            },
        }


def _read_version(folder: Path) -> str:
    """From the library's version resource: `--version` needs a display, and may open a dialog."""
    library = folder / "dll" / "BizHawk.Common.dll"
    text = library.read_bytes().decode("utf-16-le", "replace") if library.is_file() else ""
    found = re.search(r"ProductVersion\x00+(\d+\.\d+(\.\d+)?)", text)
    if not found:
        raise UserError(
            f"{folder} has no readable dll/BizHawk.Common.dll. "
            "Point --bizhawk at an unpacked BizHawk 2.10 or later."
        )
    return found[1].removesuffix(".0") if found[2] else found[1]


def missing_packages() -> list[str]:
    programs = [package for name, package in _PROGRAMS.items() if not shutil.which(name)]
    return programs + [
        package
        for names, package in _LIBRARIES.items()
        if not any(map(ctypes.util.find_library, names))
    ]


def find_install(chosen: Path | None, windows: bool = sys.platform == "win32") -> Install:
    named = chosen or os.environ.get(FOLDER_VARIABLE)
    if not named:
        raise UserError(f"Say where BizHawk is, with --bizhawk DIR or {FOLDER_VARIABLE}.")
    folder = expanded(named).absolute()
    if folder.is_file():  # people also name EmuHawk.exe itself
        folder = folder.parent
    if not (folder / "EmuHawk.exe").is_file():
        raise UserError(
            f"There is no EmuHawk.exe in {folder}. Point --bizhawk at BizHawk's folder."
        )
    install = Install(folder, _read_version(folder), windows)
    if tuple(map(int, install.version.split("."))) < OLDEST_VERSION:
        raise UserError(
            f"BizHawk {install.version} is too old: each actor runs its own EmuHawk, and 2.9.1 "
            "refuses to start a second. Install 2.10 or later."
        )
    if not install.program.is_file():
        raise UserError(f"{folder} has no {install.program.name}. Use BizHawk's Linux download.")
    # Libraries go by many names, so one that seems missing is only a clue after a failed start.
    if not windows and not all(map(shutil.which, _PROGRAMS)):
        packages = " ".join(missing_packages())
        raise UserError(
            f"BizHawk needs system packages. On Debian or Ubuntu: apt install {packages}"
        )
    return install
