"""The replay on disk: immutable files of rows, so that a checkpoint writes only what is new."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from hotlap_core.records import Segment, Snapshot
from replay_service.replay import Replay

# Bounds the memory that saving and loading need beside the replay itself.
_SEGMENT_ROWS = 8192


class SegmentStore:
    def __init__(self, replay: Replay, folder: Path, saved_share: float) -> None:
        self._replay = replay
        self._folder = folder
        self._saved_share = saved_share
        self._saved_until_row = 0
        self.segments: list[Segment] = []

    def save(self, label: str) -> str | None:
        """Brings `segments` up to date, and returns the name of the file of priorities."""
        replay = self._replay
        end_row = replay.rows_written
        new_rows = end_row - max(self._saved_until_row, replay.oldest_row)
        self.segments = [each for each in self.segments if each.end_row > replay.oldest_row]
        for first in range(end_row - round(new_rows * self._saved_share), end_row, _SEGMENT_ROWS):
            end = min(first + _SEGMENT_ROWS, end_row)
            name = f"replay-{label}-{first}.safetensors"
            save_file(replay.read(first, end), self._folder / name)
            self.segments.append(Segment(file=name, first_row=first, end_row=end))
        self._saved_until_row = end_row
        if not self.segments:
            return None
        name = f"priorities-{label}.safetensors"
        save_file({"weights": replay.weights()}, self._folder / name)
        return name

    def restore(self, snapshot: Snapshot) -> None:
        replay, end_row = self._replay, snapshot.rows_written
        for segment in snapshot.segments:
            first = max(segment.first_row, end_row - replay.capacity)
            if first < segment.end_row:
                columns = load_file(self._folder / segment.file)
                skipped = first - segment.first_row
                replay.write(first, {name: column[skipped:] for name, column in columns.items()})
        self.segments = list(snapshot.segments)
        replay.rows_written = self._saved_until_row = end_row
        if snapshot.priorities_file:
            weights = load_file(self._folder / snapshot.priorities_file)["weights"]
            replay.set_weights(np.arange(end_row - len(weights), end_row), weights)
