"""What the browser page and a session say to each other."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from PIL import Image
from pydantic import Field

from actors.games.racing.game_file import Buttons
from hotlap.evaluation.agent_view import Bar
from hotlap_core.records import Record

FRAMES_PER_SECOND = 60


class PageInput(Record):
    """From the page. Each field that is given is carried out."""

    track: str | None = None
    """Start again, on this one."""
    buttons: Buttons | None = None
    paused: bool | None = None
    save: str | None = Field(default=None, max_length=200)
    """The name of a new start."""


class Caption(Record):
    title: str
    human_driving: bool = False
    tracks: list[str]
    track: str | None
    paused: bool
    facts: dict[str, str]
    bars: list[Bar] = Field(default_factory=list)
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


def clock(frames: float) -> str:
    minutes, hundredths = divmod(round(100 * frames / FRAMES_PER_SECOND), 6000)
    return f"{minutes}:{hundredths / 100:05.2f}"
