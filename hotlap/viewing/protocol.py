"""What the browser page and a session say to each other."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from PIL import Image
from pydantic import Field

from actors.games.racing.game_file import Buttons
from hotlap.evaluation.agent_view import Bar
from hotlap_core.records import Record


class PageInput(Record):
    """From the page. Each field that is given is carried out."""

    track: str | None = None
    """Start again, on this one."""
    restart: bool = False
    """Start again, on the same track."""
    dismiss: bool = False
    """A key was pressed, which puts away a race's result."""
    buttons: Buttons | None = None
    paused: bool | None = None
    save: str | None = Field(default=None, max_length=200)
    """The name of a new start."""
    save_movie: str | None = Field(default=None, max_length=200)
    """The name of a new movie."""


class Caption(Record):
    title: str
    human_driving: bool = False
    tracks: list[str]
    track: str | None
    paused: bool
    facts: dict[str, str]
    bars: list[Bar] = Field(default_factory=list)
    result: str = ""
    notice: str = ""


class Scene(NamedTuple):
    caption: Caption
    pictures: list[Image.Image]
    """The game, and then what an agent sees of it. With none, the page keeps those it has."""
    seconds: float


class Session(Protocol):
    def scenes(self) -> Iterator[Scene]:
        """Endless. The game moves on only as they are taken."""

    def handle(self, command: PageInput) -> None: ...
