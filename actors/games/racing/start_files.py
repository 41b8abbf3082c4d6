"""A start as the buttons pressed since power-on. Unlike a save state, it serves any emulator."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from actors.emulators.base import Button, Emulator, Picture, Values
from actors.games.racing.game_file import MOST_PRESS_FRAMES, Buttons, Frames, Press
from actors.games.racing.menus import Script
from hotlap_core.config.user_files import read_toml, validated
from hotlap_core.records import Name, Record

SUFFIX = ".toml"
MOST_FRAMES = 60 * 60 * 60


class Hold(Record):
    buttons: Buttons
    frames: Frames


class StartFile(Record):
    format: Literal[1] = 1
    game: Name
    holds: list[Hold] = Field(min_length=1)

    @model_validator(mode="after")
    def _check_length(self) -> Self:
        if sum(each.frames for each in self.holds) > MOST_FRAMES:
            raise ValueError("a start is at most an hour of play")
        return self

    def as_toml(self) -> str:
        """A line for each hold. JSON's strings and lists are TOML's too."""
        holds = "".join(
            f"  {{ buttons = {json.dumps(each.buttons)}, frames = {each.frames} }},\n"
            for each in self.holds
        )
        return f'format = {self.format}\ngame = "{self.game}"\nholds = [\n{holds}]\n'

    @property
    def script(self) -> Script:
        return tuple(Press(buttons=each.buttons, frames=each.frames) for each in self.holds)


def is_start_file(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX


def read_start_file(path: Path) -> StartFile:
    return validated(StartFile, read_toml(path), path)


class Recorder:
    """An emulator that notes the buttons held on it, up to just past the longest start."""

    def __init__(self, emulator: Emulator) -> None:
        self._emulator = emulator
        self.holds: list[Hold] = []
        self.frames = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._emulator, name)

    def hold(self, buttons: Collection[Button], frames: int) -> tuple[Picture, Values]:
        if self.frames <= MOST_FRAMES:
            held, last = tuple(sorted(buttons)), self.holds[-1] if self.holds else None
            if last and last.buttons == held and last.frames + frames <= MOST_PRESS_FRAMES:
                last.frames += frames
            else:
                self.holds.append(Hold(buttons=held, frames=frames))
        self.frames += frames
        return self._emulator.hold(buttons, frames)
