"""Facts about a run that travel in messages and are stored in its folder."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Natural = Annotated[int, Field(ge=0, lt=2**63)]
FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
# Names reach CSV files, so none may start as a spreadsheet formula does.
NAME_PATTERN = r"^\w[\w .'-]*$"
NAME_RULE = "A name is up to 60 letters, digits, spaces and hyphens"
Name = Annotated[str, Field(pattern=NAME_PATTERN, max_length=60)]
MOST_REWARD_TERMS = 32
ButtonSet = tuple[str, ...]
"""The buttons that an action holds, sorted."""


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Episode(Record):
    model_config = ConfigDict(allow_inf_nan=False)

    steps: int
    score: float


class Race(Episode):
    track: Name
    start: int
    """0 is the grid."""
    finished: bool
    race_frames: int | None
    """Only for a race finished from the grid."""
    laps: float
    """Distance driven along the track."""
    lowest_power: int | None
    """None in a game without power."""
    wrong_way: bool
    reward_terms: dict[Name, float] = Field(default_factory=dict, max_length=MOST_REWARD_TERMS)
    """What each named part of the reward added to the score."""
    lap_frames: list[int] = Field(default_factory=list)
    """The length of each lap that was completed, in a race from the grid."""
    game_time: str | None = None
    """`race_frames` on the game's own clock, if its file names one."""
    lap_game_times: list[str] = Field(default_factory=list)

    @property
    def time(self) -> str:
        """For a sentence about a race that has a time."""
        frames = f"{self.race_frames:,} frames"
        return f"{self.game_time} ({frames})" if self.game_time else frames


AnyEpisode = Race | Episode
"""The type for a field, which would lose a race's own facts if it were only Episode."""


class Counters(Record):
    """The run's totals. The replay service keeps them, so that they agree with what it holds."""

    env_steps: Natural = 0
    updates: Natural = 0
    episodes: Natural = 0
    warmup_steps: Natural = 0
    """Steps that earn no updates: the warm-up, and any refill after a resume without replay."""
    learning_seconds: float = 0.0
    lost_chunks: Natural = 0
    rejected_messages: Natural = 0


class Segment(Record):
    """An immutable file of the replay's rows from `first_row` up to `end_row`."""

    file: FileName
    first_row: Natural
    end_row: Natural


class RoleState(Record):
    """The roles' part of a checkpoint. Files are named relative to the checkpoint folder."""

    learner_file: FileName
    segments: list[Segment]
    priorities_file: FileName | None
    rows_written: Natural
    counters: Counters

    @property
    def saved_rows(self) -> int:
        return sum(segment.end_row - segment.first_row for segment in self.segments)

    def lacks_replay(self, warmup_steps: int) -> bool:
        """Whether steps went unsaved, leaving fewer than learning may begin with."""
        return self.saved_rows < min(self.rows_written, warmup_steps)


class RaceMap(Record):
    """One race on a map, in the game's own units."""

    race: Race
    centre: list[tuple[float, float]]
    branch: list[tuple[float, float]] | None = None
    """The lap by the other side of a fork."""
    top_speed: int
    trail: list[tuple[int, int, int, int]]
    """x, y, speed and power, at the start and after each step. In a game without power, that
    falls by one at each collision."""
    laps: list[float] | None = None
    """How far along the track each point of the trail is, from the start line."""
    frames_per_step: int = 4


class Mirroring(Record):
    actions: list[int]
    """Each action's opposite."""
    signs: list[int] | None = None
    """What each value of a vector is multiplied by."""
