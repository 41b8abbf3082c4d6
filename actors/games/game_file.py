"""A game is a TOML file. racer.toml, beside this module, is a commented example."""

import hashlib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from actors.emulators.base import SCREEN_ROWS, Address, Button, Values, Variable
from hotlap_core.errors import UserError, match_name
from hotlap_core.records import Record
from hotlap_core.settings import Count, Positive, Settings, Share
from hotlap_core.user_files import read_toml, validated

BUNDLED_FOLDER = Path(__file__).parent
RULE_VARIABLES = (
    "speed", "power", "x", "y", "heading", "travel_heading", "checkpoint", "last_checkpoint",
    "lap", "wrong_way", "finished", "destroyed",
)  # fmt: skip

# Names reach CSV files, so none may start as a spreadsheet formula does.
Name = Annotated[str, Field(pattern=r"^\w[\w .'-]*$", max_length=60)]


class Rom(Record):
    sha1: Annotated[str, Field(pattern=r"^[0-9a-fA-F]{40}$")]
    file: Path | None = None
    """Relative to the game file."""


class Press(Record):
    """One line of a button script."""

    buttons: tuple[Button, ...] = ()
    frames: Annotated[int, Field(ge=1, le=36_000)] = 1_200
    """How long to hold the buttons or, with `until`, how long to keep trying."""
    until: Values | Literal["track"] | None = None
    """Tap the buttons until the variables have these values, or those of the track's `select`."""


class DriverTuning(Record):
    """The scripted driver's parameters; driver.py shows what each does."""

    aim_distance: float = 110.0
    aim_frames: float = 8.0
    slip_gain: float = 0.5
    steer_degrees: float = 4.0
    drift_degrees: float = 20.0


class Track(Record):
    select: Values
    training: bool = True
    driver: DriverTuning = DriverTuning()
    reference_frames: int | None = None
    """The scripted driver's race time."""


class Rules(Record):
    full_power: Count
    top_speed: Count
    target_speed: Count
    speed_per_unit_a_frame: Positive
    heading_per_turn: Count
    checkpoints_x: Address
    checkpoints_y: Address
    step_limit: Count
    patience_steps: Count
    training_power_share: Share = 0.75
    wrong_way_steps: Count = 3
    frames_per_step: Annotated[int, Field(ge=1, le=60)] = 4


class View(Record):
    first_row: Annotated[int, Field(ge=0, lt=SCREEN_ROWS)] = 48
    last_row: Annotated[int, Field(ge=0, lt=SCREEN_ROWS)] = 223
    # The largest network needs 52 pixels each way.
    width: Annotated[int, Field(ge=52, le=256)] = 84
    height: Annotated[int, Field(ge=52, le=SCREEN_ROWS)] = 58


class Game(Record):
    model_config = ConfigDict(allow_inf_nan=False)

    format: Literal[1] = 1
    name: Name
    rom: Rom
    view: View = View()
    variables: dict[str, Variable]
    rules: Rules
    actions: Annotated[dict[Name, tuple[Button, ...]], Field(min_length=2, max_length=256)]
    menu: list[Press]
    tracks: dict[Name, Track]
    training: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        awaited = [press.until for press in self.menu if isinstance(press.until, dict)]
        awaited += [track.select for track in self.tracks.values()]
        if missing := set(RULE_VARIABLES).union(*awaited) - self.variables.keys():
            raise ValueError(f"[variables] lacks {', '.join(sorted(missing))}")
        if not self.training_tracks:
            raise ValueError("no track is for training")
        if self.view.first_row >= self.view.last_row:
            raise ValueError("view.first_row must be above view.last_row")
        return self

    @property
    def training_tracks(self) -> list[str]:
        return [name for name, track in self.tracks.items() if track.training]


def game_source(name_or_path: str) -> str:
    """A bundled game's name as it is spelt, or a game file's absolute path."""
    path = Path(name_or_path).expanduser()
    if path.suffix.lower() == ".toml":
        return str(path.absolute())
    return match_name("game", name_or_path, sorted(f.stem for f in BUNDLED_FOLDER.glob("*.toml")))


def load_game(name_or_path: str) -> Game:
    source = game_source(name_or_path)
    path = Path(source) if Path(source).is_absolute() else BUNDLED_FOLDER / f"{source}.toml"
    game = validated(Game, read_toml(path), path)
    validated(Settings, game.training, f"{path} [training]")
    if game.rom.file:
        game.rom.file = path.parent / game.rom.file.expanduser()
    return game


def read_rom(game: Game, chosen: Path | None = None) -> bytes:
    path = chosen or game.rom.file
    if path is None:
        raise UserError(f"{game.name} needs its ROM. Give it with --rom FILE.")
    try:
        rom = path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read the ROM {path}: {error.strerror}.") from None
    found = hashlib.sha1(rom).hexdigest()
    if found != game.rom.sha1.lower():
        raise UserError(
            f"{path} has SHA-1 {found}, but {game.name} expects {game.rom.sha1}. "
            "Use that ROM, or a copy of the game file with this hash."
        )
    return rom
