"""Facts about a run that travel in messages and are stored in its folder."""

import math
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from hotlap_core.settings import NetworkName, Ranges

Natural = Annotated[int, Field(ge=0, lt=2**63)]
FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
# Names reach CSV files, so none may start as a spreadsheet formula does.
NAME_PATTERN = r"^\w[\w .'-]*$"
NAME_RULE = "A name is up to 60 letters, digits, spaces and hyphens"
Name = Annotated[str, Field(pattern=NAME_PATTERN, max_length=60)]
Chord = tuple[str, ...]
"""The buttons that an action holds, sorted."""


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Architecture(Record):
    """All that is needed to build a Q network and the states that it reads."""

    network: NetworkName
    frame_shape: Annotated[tuple[int, ...], Field(min_length=1, max_length=3)]
    """A vector of float32, a grey picture of bytes, or the planes of a colour one."""
    actions: int
    buttons: list[Chord] | None = None
    """Of each action of a race. Weights of format 1 do not say."""
    last_action: bool = True
    dueling: bool = True
    noisy: bool = False
    atoms: int | None = None
    value_limit: float | None = None
    """A distribution's atoms are evenly spaced from minus this to plus this."""
    observation_ranges: Ranges | None = None
    """As in the settings. A picture comes scaled by them, and the network scales a vector."""
    pads_pictures: bool = False
    """Whether a picture is padded to fit the strides. Otherwise its last few lines go unseen."""
    action_masks: bool = False
    """Whether each frame comes with the actions that are allowed in it."""

    @property
    def sees_pictures(self) -> bool:
        return len(self.frame_shape) > 1

    @property
    def stacked_frames(self) -> int:
        return 4 if self.sees_pictures else 1

    @property
    def frame_dtype(self) -> np.dtype[Any]:
        return np.dtype(np.uint8 if self.sees_pictures else np.float32)

    @property
    def frame_bytes(self) -> int:
        return math.prod(self.frame_shape) * self.frame_dtype.itemsize

    @property
    def mask_bytes(self) -> int:
        """A mask is sent and stored as one bit an action."""
        return math.ceil(self.actions / 8) * self.action_masks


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
    lowest_power: int
    wrong_way: bool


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


class Snapshot(Record):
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
