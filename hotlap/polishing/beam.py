"""Beam search: of all the races one step longer, go on with the most promising few."""

import collections
from collections.abc import Sequence
from statistics import fmean

from pydantic import ConfigDict, Field

from hotlap.polishing.explorer import Branch
from hotlap_core.records import Natural, Record

_VALUE_FRAMES = 20
"""What the policy's whole value for a state counts as."""
_CROWDING_FRAMES = 2
_BACK_STEPS, _PAST_STEPS = 16, 8
_RETRIES_UNHURT, _MOST_RETRIES = 2, 5


def most_promising(branches: Sequence[Branch], width: int, crowding_frames: float) -> list[Branch]:
    """Each better branch in its cell counts against one, or all would take the same line."""
    scale = _VALUE_FRAMES / (fmean(abs(each.value) for each in branches) or 1)
    ranked = sorted((-each.lead_frames - scale * each.value, each) for each in branches)
    seen, costs = collections.Counter[tuple[int, ...]](), []
    for cost, branch in ranked:
        costs.append((cost + crowding_frames * seen[branch.cell], branch))
        seen[branch.cell] += 1
    return [branch for _, branch in sorted(costs)[:width]]


class Beam(Record):
    """One pass from the grid to the finish. Its routes are all of one length."""

    model_config = ConfigDict(ser_json_bytes="hex", val_json_bytes="hex")

    routes: list[bytes] = Field(default=[b""], min_length=1)
    distance: float = 0.0
    """The leader's, a step ago."""
    dead_end_frames: Natural = 0
    """The furthest that it had come when every branch crashed."""
    retries: Natural = 0
    """Of that dead end."""

    @property
    def frames(self) -> int:
        return len(self.routes[0])

    def advance(self, branches: Sequence[Branch], width: int, step_frames: int) -> bool:
        """At a dead end it goes back, to try again with more variety. False when it gives up."""
        if self.frames > self.dead_end_frames + _PAST_STEPS * step_frames:
            self.retries = 0
        # Some roads cannot be driven unhurt, and the power that it costs is in a branch's lead.
        if kept := [b for b in branches if self.retries >= _RETRIES_UNHURT or not b.is_hurt]:
            kept = most_promising(kept, width, _CROWDING_FRAMES * 4**self.retries)
            self.routes = [each.route for each in kept]
            self.distance = max(each.distance for each in kept)
            return True
        self.dead_end_frames = max(self.dead_end_frames, self.frames)
        self.retries += 1
        frames = max(0, self.frames - _BACK_STEPS * self.retries * step_frames)
        self.distance *= frames / (self.frames or 1)
        self.routes = list(dict.fromkeys(route[:frames] for route in self.routes))
        return self.retries <= _MOST_RETRIES
