"""A start as the buttons pressed since power-on. Unlike a save state, it serves any emulator."""

import json
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from actors.games.racing.game_file import MOST_PRESS_FRAMES, Buttons, Frames
from actors.games.racing.tapes import MOST_FRAMES, Tape, held, holds_in
from hotlap_core.config.user_files import read_toml, validated
from hotlap_core.records import Name, Record

SUFFIX = ".toml"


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

    @classmethod
    def of(cls, game: str, tape: Tape) -> Self:
        holds = [
            Hold(buttons=buttons, frames=min(frames - first, MOST_PRESS_FRAMES))
            for buttons, frames in holds_in(tape)
            for first in range(0, frames, MOST_PRESS_FRAMES)
        ]
        return cls(game=game, holds=holds)

    @property
    def tape(self) -> Tape:
        return [frame for each in self.holds for frame in [held(each.buttons)] * each.frames]


def is_start_file(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX


def read_start_file(path: Path) -> StartFile:
    return validated(StartFile, read_toml(path), path)
