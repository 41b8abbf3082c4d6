"""The replay memory: one ring of rows that all actors share.

A row is a frame with the action and the reward that led to it. Rows are numbered for ever and
live in slot `row % capacity`. Each names the previous and the next row of its own episode, and an
episode's two ends name themselves. Stacks and returns follow those links, so they cannot cross an
episode, an actor or the ring's seam, and a link to a row that is not held marks a gap.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotlap_core.config.settings import Settings
from hotlap_core.model.architecture import Architecture
from hotlap_core.transport.messages import FIRST, TERMINATED, TRUNCATED
from replay_service.sum_tree import SumTree

Rows = NDArray[np.int64]
Arrays = dict[str, NDArray[Any]]

NO_ROW = -1
_EMPTY_SLOT = -2
_LEAST_ERROR = 1e-4
_BOOKKEEPING_BYTES = 40


def row_bytes(architecture: Architecture) -> int:
    """An upper bound on the memory that one slot takes."""
    extras = architecture.mask_bytes + 4 * architecture.vector_size
    return architecture.frame_bytes + extras + _BOOKKEEPING_BYTES


class Replay:
    def __init__(self, settings: Settings, architecture: Architecture) -> None:
        self._settings = settings
        self._stacked_frames = architecture.stacked_frames
        self.capacity = capacity = settings.replay_capacity
        self.rows_written = 0
        self.transitions = 0
        self._frames = np.zeros((capacity, *architecture.frame_shape), architecture.frame_dtype)
        self._actions = np.zeros(capacity, np.int16)
        self._rewards = np.zeros(capacity, np.float32)
        self._marks = np.full(capacity, FIRST, np.uint8)
        self._previous = np.full(capacity, NO_ROW)
        self._next = np.full(capacity, NO_ROW)
        self._row_in_slot = np.full(capacity, _EMPTY_SLOT)
        # A row's weight is zero exactly when the step that leaves it cannot be drawn.
        self._weights = SumTree(capacity)
        self._largest_weight = 1.0
        self._columns: Arrays = {
            "frames": self._frames,
            "actions": self._actions,
            "rewards": self._rewards,
            "marks": self._marks,
            "previous": self._previous,
        }
        self._action_count = architecture.actions
        if architecture.action_masks:
            self._columns["masks"] = np.zeros((capacity, architecture.mask_bytes), np.uint8)
        if architecture.vector_size:
            self._columns["vectors"] = np.zeros((capacity, architecture.vector_size), np.float32)

    @property
    def size_bytes(self) -> int:
        arrays = [*self._columns.values(), self._next, self._row_in_slot]
        return sum(array.nbytes for array in arrays) + self._weights.size_bytes

    @property
    def can_draw(self) -> bool:
        return self._weights.total > 0

    @property
    def oldest_row(self) -> int:
        return max(0, self.rows_written - self.capacity)

    def append(self, columns: Mapping[str, NDArray[Any]], after_row: int) -> int:
        """Adds consecutive rows of one actor, which follow `after_row` or a gap (NO_ROW).

        Returns the row that the actor's next chunk follows.
        """
        marks = columns["marks"]
        rows = self.rows_written + np.arange(len(marks))
        previous = np.where(marks == FIRST, rows, np.append(after_row, rows[:-1]))
        self.write(self.rows_written, {**columns, "previous": previous})
        return NO_ROW if marks[-1] in (TERMINATED, TRUNCATED) else int(rows[-1])

    def write(self, first_row: int, columns: Mapping[str, NDArray[Any]]) -> None:
        """Stores rows as `read` gives them. They come in rising order, at most a ring at a time."""
        marks, previous = columns["marks"], columns["previous"]
        rows = first_row + np.arange(len(marks))
        # First, so that a thread that reads meanwhile can tell which of its rows were overwritten.
        self.rows_written = int(rows[-1]) + 1
        slots = rows % self.capacity
        losing_frames = self._follow(self._next, self._row_in_slot[slots], self._stacked_frames - 1)
        self.transitions += int((marks != FIRST).sum() - (self._marks[slots] != FIRST).sum())
        for name, column in self._columns.items():
            column[slots] = columns[name]
        self._row_in_slot[slots] = rows
        self._next[slots] = np.where((marks == TERMINATED) | (marks == TRUNCATED), rows, NO_ROW)
        linked = self._holds(previous) & (previous != rows)
        self._next[previous[linked] % self.capacity] = rows[linked]
        self._weights.leaves[slots] = 0
        gaining_rewards = self._follow(self._previous, rows, self._settings.n_step)
        self._review(np.unique(np.concatenate([losing_frames, gaining_rewards], axis=None)))

    def read(self, first_row: int, end_row: int) -> Arrays:
        slots = np.arange(first_row, end_row) % self.capacity
        return {name: column[slots] for name, column in self._columns.items()}

    def _holds(self, rows: Rows) -> NDArray[np.bool_]:
        held: NDArray[np.bool_] = self._row_in_slot[rows % self.capacity] == rows
        return held

    def _follow(self, links: Rows, rows: Rows, hops: int) -> Rows:
        """(hops + 1, *rows.shape): the rows, then where each hop leads. NO_ROW from a gap on."""
        path = np.empty((hops + 1, *rows.shape), np.int64)
        for hop in range(hops + 1):
            slots = rows % self.capacity
            held = self._row_in_slot[slots] == rows
            path[hop] = np.where(held, rows, NO_ROW)
            rows = np.where(held, links[slots], NO_ROW)
        return path

    def _review(self, rows: Rows) -> None:
        """Decides again whether the steps that leave these rows can be drawn."""
        rows = rows[self._holds(rows)]
        oldest = self._follow(self._previous, rows, self._stacked_frames - 1)[-1]
        newest = self._follow(self._next, rows, self._settings.n_step)[-1]
        whole = (oldest != NO_ROW) & (newest != NO_ROW) & (newest != rows)
        slots = rows % self.capacity
        weights = self._weights.leaves[slots]
        self._weights.set(slots, whole * np.where(weights > 0, weights, self._largest_weight))

    def draw(self, batches: int, random: np.random.Generator, size: int | None = None) -> Arrays:
        """The fields of a Batches message."""
        settings, size = self._settings, size or self._settings.batch_size
        # One draw from each of `size` equal parts of the total weight.
        shares = (np.arange(size) + random.random((batches, size))) / size
        slots = self._weights.find(shares.reshape(-1)).reshape(batches, size)
        rows = self._row_in_slot[slots]

        window = self._follow(self._next, rows, settings.n_step) % self.capacity
        taken = window[1:] != window[:-1]
        powers = settings.discount ** np.arange(settings.n_step).reshape(-1, 1, 1)
        returns = (taken * powers * self._rewards[window[1:]]).sum(axis=0)
        goes_on = self._marks[window[-1]] != TERMINATED
        ends = np.stack([slots, window[-1]], axis=1)
        stacks = self._follow(self._previous, self._row_in_slot[ends], self._stacked_frames - 1)
        weights = self._weights.leaves[slots]
        importance = (weights.min(axis=1, keepdims=True) / weights) ** settings.importance_exponent
        batch = {
            "rows": rows,
            "frames": self._frames.take(np.moveaxis(stacks[::-1], 0, -1) % self.capacity, axis=0),
            "last_actions": self._actions[ends].astype(np.int64),
            "actions": self._actions[window[1]].astype(np.int64),
            "returns": returns.astype(np.float32),
            "discounts": (goes_on * settings.discount ** taken.sum(axis=0)).astype(np.float32),
            "importance": importance.astype(np.float32),
        }
        if (masks := self._columns.get("masks")) is not None:
            batch["next_masks"] = np.unpackbits(masks[window[-1]], -1, self._action_count)
        if (vectors := self._columns.get("vectors")) is not None:
            batch["vectors"] = vectors[ends]
        return batch

    def prioritize(self, rows: Rows, errors: NDArray[np.float32]) -> None:
        sizes = np.abs(errors, dtype=np.float64) + _LEAST_ERROR
        self.set_weights(rows, sizes**self._settings.priority_exponent)

    def set_weights(self, rows: Rows, weights: NDArray[Any]) -> None:
        """Rows that were overwritten, or lost part of their stack, since the draw are skipped."""
        slots = rows % self.capacity
        current = self._holds(rows) & (self._weights.leaves[slots] > 0) & (weights > 0)
        self._weights.set(slots[current], weights[current])
        self._largest_weight = float(weights[current].max(initial=self._largest_weight))

    def weights(self) -> NDArray[np.float32]:
        """Those of the rows from `oldest_row` on."""
        held = self._weights.leaves[: self.rows_written - self.oldest_row]
        return np.roll(held.astype(np.float32), -(self.oldest_row % self.capacity))
