"""Checks actors' chunks and joins each to the one before it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotlap_core.model.architecture import Architecture
from hotlap_core.records import Counters
from hotlap_core.transport.messages import (
    CHUNK_STEPS,
    FIRST,
    NO_ACTION,
    TERMINATED,
    TRUNCATED,
    Chunk,
)
from replay_service.replay import NO_ROW, Replay

_REMEMBERED_ACTORS = 4096


def _has_width(column: NDArray[Any] | None, dtype: type, rows: int, width: int) -> bool:
    """A column of no width must be absent."""
    if column is None or not width:
        return column is None and not width
    fits = (column.dtype, column.shape) == (np.dtype(dtype), (rows, width))
    return fits and bool(np.isfinite(column).all())


def well_formed(chunk: Chunk, architecture: Architecture) -> bool:
    marks, rows = chunk.marks, chunk.marks.size
    layouts = [(a.dtype, a.shape) for a in (chunk.frames, chunk.actions, chunk.rewards, marks)]
    expected = [(np.dtype(dtype), (rows,)) for dtype in (np.int16, np.float32, np.uint8)]
    return bool(
        0 < rows <= 2 * CHUNK_STEPS
        and layouts == [(architecture.frame_dtype, (rows, *architecture.frame_shape)), *expected]
        and _has_width(chunk.masks, np.uint8, rows, architecture.mask_bytes)
        and _has_width(chunk.vectors, np.float32, rows, architecture.vector_size)
        and marks.max() <= TRUNCATED
        and len(chunk.episodes) <= rows
        and (marks[1:][marks[:-1] >= TERMINATED] == FIRST).all()
        and ((chunk.actions == NO_ACTION) == (marks == FIRST)).all()
        and NO_ACTION <= chunk.actions.min() <= chunk.actions.max() < architecture.actions
        and np.isfinite(chunk.rewards).all()
        and (architecture.sees_pictures or np.isfinite(chunk.frames).all())
    )


class Intake:
    def __init__(self, replay: Replay, counters: Counters) -> None:
        self._replay = replay
        self.repeated_chunks = 0
        self._counters = counters
        self._streams: dict[int, tuple[int, int]] = {}
        """By incarnation: the next chunk's number, and the row that it follows."""

    def take(self, chunk: Chunk, step_limit: float) -> bool:
        """Stores a well-formed chunk, unless it is repeated or past the run's last step."""
        counters = self._counters
        # An actor that outlived another replay service does not begin at zero.
        expected, after_row = self._streams.get(chunk.incarnation, (chunk.number, NO_ROW))
        if chunk.number < expected:
            self.repeated_chunks += 1
            return False
        steps = int((chunk.marks != FIRST).sum())
        if counters.env_steps + steps > step_limit:
            return False
        if chunk.number > expected:
            counters.lost_chunks += chunk.number - expected
            after_row = NO_ROW
        last_row = self._replay.append(vars(chunk), after_row)
        counters.env_steps += steps
        counters.episodes += len(chunk.episodes)
        self._streams.pop(chunk.incarnation, None)
        self._streams[chunk.incarnation] = chunk.number + 1, last_row
        if len(self._streams) > _REMEMBERED_ACTORS:
            del self._streams[next(iter(self._streams))]
        return True
