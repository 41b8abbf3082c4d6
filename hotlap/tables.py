"""The run's CSV files. Their lengths are part of each checkpoint."""

import contextlib
import csv
import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hotlap.metrics import Metrics
from hotlap_core.drafts import write_atomically
from hotlap_core.records import Episode, Race

EPISODES, EVALUATIONS, METRICS = "episodes.csv", "evaluations.csv", "metrics.csv"


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return int(value)
    return f"{value:.7g}" if isinstance(value, float) else value


def markdown_table(headings: list[str], rows: list[list[str]]) -> str:
    """Padded, so that it reads as well on a terminal. All columns but the first are figures."""
    widths = [max(4, *map(len, column)) for column in zip(headings, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    lines = (
        [first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]
        for first, *rest in (headings, rule, *rows)
    )
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def write_table(path: Path, headings: list[str], rows: list[list[Any]]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([headings, *(map(_cell, row) for row in rows)])
    write_atomically(path, text.getvalue())


def read_table(run: Path, name: str, skipped_rows: int = 0) -> list[dict[str, str]]:
    """Its whole rows, since the run may be writing one."""
    try:
        *lines, _ = (run / name).read_text(encoding="utf-8").split("\n")
    except FileNotFoundError:
        return []
    return list(csv.DictReader(lines[:1] + lines[1 + skipped_rows :]))


class Tables:
    def __init__(self, run: Path, racing: bool) -> None:
        facts = (Race if racing else Episode).model_fields
        self._columns = {
            EPISODES: ["episode", "env_steps", *facts],
            EVALUATIONS: ["env_steps", "updates", *facts],
            METRICS: list(Metrics.model_fields),
        }
        self._files = {
            name: (run / name).open("a", encoding="utf-8", newline="") for name in self._columns
        }

    def cut_back(self, kept_bytes: Mapping[str, int]) -> None:
        for name, file in self._files.items():
            if not file.truncate(min(file.seek(0, os.SEEK_END), kept_bytes.get(name, 0))):
                self.add(name, **{column: column for column in self._columns[name]})

    def add(self, name: str, **row: Any) -> None:
        csv.writer(self._files[name]).writerow(
            _cell(row.get(column)) for column in self._columns[name]
        )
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
