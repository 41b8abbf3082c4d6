"""A game is a TOML file. racer.toml, beside this module, is a commented example."""

import math
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from actors.emulators.base import SCREEN_ROWS, Address, Button, Values, Variable
from actors.games.racing.game_clock import CLOCK_VARIABLES, checked_game_time
from hotlap_core.config.parsing import ONE_OR_MANY, WHOLE_NUMBER, any_case
from hotlap_core.config.settings import Count, Positive, Share
from hotlap_core.records import Name, Record

_REFEREED = (
    "speed", "x", "y", "power", "heading", "travel_heading", "checkpoint", "last_checkpoint",
    "lap", "wrong_way", "finished", "destroyed",
)  # fmt: skip
_RULES_OF_VARIABLES = {
    "power": "full_power", "heading": "heading_per_turn", "travel_heading": "heading_per_turn",
}  # fmt: skip
_NEAR_MISS = 0.85

Sha1 = Annotated[str, Field(pattern=r"^[0-9a-fA-F]{40}$")]
MOST_PRESS_FRAMES = 36_000
Frames = Annotated[int, Field(ge=1, le=MOST_PRESS_FRAMES), WHOLE_NUMBER]
Buttons = Annotated[tuple[Annotated[Button, any_case("button", Button)], ...], ONE_OR_MANY]
Expected = dict[str, int | bool]
_TrackWord = Literal["track"]
_Points = Annotated[list[tuple[float, float]], Field(min_length=3, max_length=4096)]
_GameTime = Annotated[str, AfterValidator(checked_game_time)]
_MOST_ROUTES = 64
MOST_LOOK_AHEAD_FRAMES = 1000
_LookAheadFrames = Annotated[float, Field(ge=0, le=MOST_LOOK_AHEAD_FRAMES)]


class Rom(Record):
    sha1: Sha1
    """Without a copier header."""
    file: Path | None = None
    """Relative to the game file."""
    others: dict[str, Sha1] = Field(default_factory=dict)
    """Other releases, so that a refusal can say which one it was given."""


class Press(Record):
    """One step of a button script. It holds for `frames`, taps `until`, or else taps `taps`."""

    buttons: Buttons = ()
    frames: Frames | None = None
    until: Annotated[Expected | _TrackWord | None, any_case("word", _TrackWord)] = None
    """Tap the buttons until the variables have these values, or those of the track's `select`."""
    timeout_frames: Frames = 1_200
    taps: Annotated[tuple[Annotated[int, Field(ge=0, le=100)], ...], Field(min_length=1)] = (1,)
    """Counts to try, in order, until the script arrives."""
    pause_frames: Frames = 10
    """After each tap."""

    @model_validator(mode="after")
    def _check_one_kind(self) -> Self:
        if len(self.model_fields_set & {"frames", "until", "taps"}) > 1:
            raise ValueError("a step takes only one of frames, until and taps")
        return self


class Arrival(Record):
    """What the variables must show on the grid, and what they should show if any route gives it."""

    required: Expected = Field(default_factory=dict)
    preferred: Expected = Field(default_factory=dict)


class DriverTuning(Record):
    """The scripted driver's parameters; driver.py shows what each does. 0 turns a habit off."""

    aim_distance: float = 110.0
    aim_frames: float = 8.0
    slip_gain: float = 0.5
    steer_degrees: float = 4.0
    drift_degrees: float = 20.0
    turn_gain: float = 0.0
    lean_degrees: float = 0.0
    lift_degrees: float = 0.0
    brake_speed: float = 0.0
    brake_frames: _LookAheadFrames = 0.0
    boost_frames: _LookAheadFrames = 0.0


class Track(Record):
    select: Expected = Field(default_factory=dict)
    state: Path | None = None
    """A save state to start from, in place of the menus. Relative to the game file."""
    line: _Points | None = None
    """The centre line as x and y, from the finish line on, in place of the game's tables."""
    recorded_lap: Path | None = None
    """A start from `hotlap play`, saved after a lap. Its path stands in for the centre line."""
    training: bool = True
    driver: DriverTuning | None = None
    """Over the game's own."""
    reference_frames: int | None = None
    """The scripted driver's race time."""
    reference_time: _GameTime | None = None
    """The same, on the game's clock."""
    records: dict[Name, _GameTime] = Field(default_factory=dict)
    """Known times on the game's clock, by who set them."""


class Fork(Record):
    """Addresses of the bytes that say where the waypoint tables hold a fork's other side."""

    exists: Address
    flags: Address
    """A table of one byte a waypoint. Those with a bit of `mask` set have a twin."""
    mask: Annotated[int, Field(ge=1, le=0xFF), WHOLE_NUMBER]
    first_checkpoint: Address
    first_entry: Address
    """That waypoint's twin is this entry of the tables, and the others follow it."""


class Rules(Record):
    full_power: Count = 1
    top_speed: Count
    target_speed: Count | None = None
    speed_per_unit_a_frame: Positive
    heading_per_turn: Count = 1
    checkpoints_x: Address | None = None
    checkpoints_y: Address | None = None
    fork: Fork | None = None
    laps: Count | None = None
    """Of a race, if the game has no `finished` variable."""
    step_limit: Count = 4500
    patience_steps: Count = 90
    training_power_share: Share = 0.75
    mishap_penalty: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0.3
    """A crash already loses speed. Much more would drown the small gains of a good line."""
    off_centre_penalty: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0.0
    bootstrap_endings: bool = False
    wrong_way_steps: Count = 3
    frames_per_step: Annotated[int, Field(ge=1, le=60)] = 4

    def power_share(self, values: Values) -> float:
        return values.get("power", self.full_power) / self.full_power

    @property
    def top_step_units(self) -> float:
        """How far a step at top speed goes."""
        return self.frames_per_step * self.top_speed / self.speed_per_unit_a_frame


class View(Record):
    first_row: Annotated[int, Field(ge=0, lt=SCREEN_ROWS)] = 48
    last_row: Annotated[int, Field(ge=0, lt=SCREEN_ROWS)] = 223
    # The largest network needs 52 pixels each way.
    width: Annotated[int, Field(ge=52, le=256)] = 84
    height: Annotated[int, Field(ge=52, le=SCREEN_ROWS)] = 58


class Game(Record):
    model_config = ConfigDict(allow_inf_nan=False)

    format: Literal[1, 2] = 2
    """Format 2 only adds keys."""
    name: Name
    rom: Rom
    view: View = View()
    variables: dict[str, Variable]
    rules: Rules
    actions: Annotated[dict[Name, Buttons], Field(min_length=2, max_length=256)]
    full_actions: Annotated[dict[Name, Buttons], Field(max_length=256)] = Field(
        default_factory=dict
    )
    """What the full controls add to `actions`."""
    gauges: Annotated[dict[str, Count], Field(max_length=16)] = Field(default_factory=dict)
    """Variables that an agent with the full controls is shown, and the value that fills each."""
    driver: DriverTuning = DriverTuning()
    menu: list[Press] = Field(default_factory=list)
    arrival: Arrival = Arrival()
    tracks: dict[Name, Track]
    training: dict[str, Any] = Field(default_factory=dict)
    gpu_training: dict[str, Any] = Field(default_factory=dict)
    """Over `training`, when a GPU learns."""

    @model_validator(mode="after")
    def _check_variables(self) -> Self:
        rules, awaited = (
            self.rules,
            [each.until for each in self.menu if isinstance(each.until, dict)],
        )
        awaited += [track.select for track in self.tracks.values()]
        awaited += [self.arrival.required, self.arrival.preferred, self.gauges]
        needed = {"speed", "x", "y"}.union(*awaited, () if rules.laps else ["finished"])
        if (rules.checkpoints_x is None) != (rules.checkpoints_y is None):
            raise ValueError("[rules] needs both checkpoints_x and checkpoints_y, or neither")
        if rules.checkpoints_x is not None:
            needed.add("last_checkpoint")
        if CLOCK_VARIABLES.keys() & self.variables.keys():
            needed |= CLOCK_VARIABLES.keys()
        spare = self.variables.keys() - needed.union(_REFEREED)
        if missing := needed - self.variables.keys():
            near = [each for name in missing for each in get_close_matches(name, spare, 1)]
            hint = f". Is '{min(near)}' misspelt?" if near else ""
            hint = hint or ". In place of finished, [rules] may give laps" * ("finished" in missing)
            raise ValueError(f"[variables] lacks {', '.join(sorted(missing))}{hint}")
        # An optional variable that is misspelt would only be missed after hours of training.
        for name in sorted(set(_REFEREED) - self.variables.keys()):
            for near_miss in get_close_matches(name, spare, 1, _NEAR_MISS):
                raise ValueError(f"[variables] lacks {name}. Is '{near_miss}' misspelt?")
        for name, rule in _RULES_OF_VARIABLES.items():
            if name in self.variables and rule not in rules.model_fields_set:
                raise ValueError(f"[rules] lacks {rule}, which the variable {name} needs")
        return self

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if math.prod(len(press.taps) for press in self.menu) > _MOST_ROUTES:
            raise ValueError(f"the counts of taps in [[menu]] make over {_MOST_ROUTES} routes")
        if twice := self.actions.keys() & self.full_actions.keys():
            raise ValueError(f"'{min(twice)}' is in both [actions] and [full_actions]")
        for kind, names in (("tracks", self.tracks), ("actions", self.all_actions)):
            if len(set(map(str.casefold, names))) < len(names):
                raise ValueError(f"two {kind} have names that differ only in letter case")
        if both := [name for name, each in self.tracks.items() if each.line and each.recorded_lap]:
            raise ValueError(f"the track {both[0]} takes only one of line and recorded_lap")
        if not self.training_tracks:
            raise ValueError("no track is for training")
        if self.view.first_row >= self.view.last_row:
            raise ValueError("view.first_row must be above view.last_row")
        return self

    @property
    def training_tracks(self) -> list[str]:
        return [name for name, track in self.tracks.items() if track.training]

    @property
    def all_actions(self) -> dict[str, Buttons]:
        return self.actions | self.full_actions

    def tuning(self, track: str) -> DriverTuning:
        own = self.tracks[track].driver
        return self.driver.model_copy(update=own.model_dump(exclude_unset=True) if own else {})
