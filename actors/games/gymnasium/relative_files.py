"""The files that a game reads by a relative path. From another folder it would be another game."""

import contextlib
import functools
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hotlap_core.errors import UserError

_MOST_FILES = 16
Opened = dict[str, bool]
"""Each path, and whether it has only been read."""
OPENED_AT_IMPORT: defaultdict[str, Opened] = defaultdict(dict)
"""By module, which is imported once however many runs play its game."""
_watching: list[Opened] = []


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if _watching and event == "open" and not isinstance(arguments[0], int):
        path, opened = os.fsdecode(arguments[0]), _watching[-1]
        opened[path] = opened.get(path, True) and not arguments[2] & (os.O_WRONLY | os.O_RDWR)


@functools.cache
def _install_hook() -> None:
    """Once, since Python cannot remove it."""
    sys.addaudithook(_note)


@contextlib.contextmanager
def watching_files(opened: Opened) -> Iterator[None]:
    _install_hook()
    _watching.append(opened)
    try:
        yield
    finally:
        _watching.pop()


def files_read(opened: Opened) -> list[str]:
    """A few are enough to tell the folder. What the game writes itself is left out."""
    paths = (Path(path) for path, only_read in opened.items() if only_read)
    found = {path.as_posix() for path in paths if not path.is_absolute() and path.is_file()}
    return sorted(filter(str.isprintable, found))[:_MOST_FILES]


def refuse_missing_files(name: str, files: list[str]) -> None:
    for file in files:
        if not Path(file).exists():
            raise UserError(
                f"{name} read {file} when this run began, and {Path.cwd()} has no such file. Run "
                "the command from the folder that has it, or take it out of game_files in the "
                "run's settings.toml."
            )
