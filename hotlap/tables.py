"""The run's CSV files. Their lengths are part of each checkpoint."""

import contextlib
import csv
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hotlap.metrics import Metrics
from hotlap_core.records import Episode

EPISODES, EVALUATIONS, METRICS = "episodes.csv", "evaluations.csv", "metrics.csv"
_COLUMNS = {
    EPISODES: ["episode", "env_steps", *Episode.model_fields],
    EVALUATIONS: ["env_steps", "updates", *Episode.model_fields],
    METRICS: list(Metrics.model_fields),
}


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return int(value)
    return f"{value:.7g}" if isinstance(value, float) else value


class Tables:
    def __init__(self, run: Path) -> None:
        self._files = {
            name: (run / name).open("a", encoding="utf-8", newline="") for name in _COLUMNS
        }

    def cut_back(self, kept_bytes: Mapping[str, int]) -> None:
        for name, file in self._files.items():
            if not file.truncate(min(file.seek(0, os.SEEK_END), kept_bytes.get(name, 0))):
                self.add(name, **{column: column for column in _COLUMNS[name]})

    def add(self, name: str, **row: Any) -> None:
        csv.writer(self._files[name]).writerow(_cell(row[column]) for column in _COLUMNS[name])
        self._files[name].flush()

    def sync(self) -> dict[str, int]:
        """Puts the rows on disk, and returns each file's length."""
        for file in self._files.values():
            file.flush()
            os.fsync(file.fileno())
        return {name: os.fstat(file.fileno()).st_size for name, file in self._files.items()}

    def close(self) -> None:
        for file in self._files.values():
            # Rows are flushed as they come, so this can only repeat an error that has been raised.
            with contextlib.suppress(OSError):
                file.close()
