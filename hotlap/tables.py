"""The run's CSV files. A row's own counts say whether a checkpoint includes it."""

import contextlib
from pathlib import Path
from typing import Any

from hotlap.metrics import Metrics
from hotlap.table_files import Row, csv_text, read_table_file
from hotlap_core.drafts import write_atomically
from hotlap_core.records import Counters, Episode, Race
from hotlap_core.sealed_files import flush

EPISODES, EVALUATIONS, METRICS = "episodes.csv", "evaluations.csv", "metrics.csv"
UNSAVED_FOLDER = "unsaved-rows"
_COUNTED = {
    EPISODES: {"episode": "episodes", "env_steps": "env_steps"},
    EVALUATIONS: {"env_steps": "env_steps", "updates": "updates"},
    METRICS: {"env_steps": "env_steps", "updates": "updates"},
}
"""The columns that hold one of the run's counters."""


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
    write_atomically(path, csv_text([headings, *(map(_cell, row) for row in rows)]))


def read_table(run: Path, name: str, skipped_rows: int = 0) -> list[dict[str, str]]:
    """Its whole rows, since the run may be writing one."""
    table = read_table_file(run / name, _COUNTED[name])
    return [dict(zip(table.headings, row, strict=True)) for row in table.records()[skipped_rows:]]


class Tables:
    """A file is opened for each row, because a spreadsheet may have replaced it since the last."""

    def __init__(self, run: Path, racing: bool) -> None:
        facts = (Race if racing else Episode).model_fields
        self._run = run
        self._columns = {
            EPISODES: ["episode", "env_steps", *facts],
            EVALUATIONS: ["env_steps", "updates", *facts],
            METRICS: list(Metrics.model_fields),
        }
        self._headings: dict[str, list[str]] = {}
        self._sizes: dict[str, int] = {}
        self._last_rows: dict[str, dict[str, Any]] = {}
        """No row of a table has higher counts than these."""

    def check(self) -> None:
        """Raises UserError if a file could not be added to."""
        for name, columns in self._columns.items():
            read_table_file(self._run / name, columns, most_lines=1)

    def cut_back(self, counters: Counters, keep_aside: bool = True) -> None:
        """Takes out the rows from after a checkpoint, whose steps will be played again."""
        for name in self._columns:
            limits = {at: getattr(counters, count) for at, count in _COUNTED[name].items()}
            # A long run's table takes seconds to read, and mostly there is nothing to take out.
            last = self._last_rows.get(name)
            if last and all(last[at] <= most for at, most in limits.items()):
                continue
            self._last_rows[name] = limits
            table = read_table_file(self._run / name, self._columns[name])
            kept, later = list[Row](), list[Row]()
            for row in table.rows:
                after = any((table.number(row, at) or 0) > most for at, most in limits.items())
                (later if after else kept).append(row)
            if keep_aside and (unsaved := later + table.torn):
                (folder := self._run / UNSAVED_FOLDER).mkdir(exist_ok=True)
                with (folder / name).open("a", encoding="utf-8", newline="") as file:
                    file.write(csv_text([table.headings, *unsaved]))
            self._rewrite(name, table.headings, kept)

    def _rewrite(self, name: str, headings: Row, rows: list[Row]) -> None:
        """In our own form of CSV, so that rows can be appended."""
        path, text = self._run / name, csv_text([headings, *rows])
        if not path.exists() or path.read_bytes() != text.encode():
            write_atomically(path, text)
        self._headings[name], self._sizes[name] = headings, len(text.encode())

    def add(self, name: str, **row: Any) -> None:
        path = self._run / name
        if not path.exists() or path.stat().st_size != self._sizes[name]:
            table = read_table_file(path, self._columns[name])
            self._rewrite(name, table.headings, table.rows + table.torn)
        line = csv_text([[_cell(row.get(heading)) for heading in self._headings[name]]])
        with path.open("ab") as file:
            self._sizes[name] += file.write(line.encode())
        self._last_rows[name] = {at: max(row[at], n) for at, n in self._last_rows[name].items()}

    def sync(self) -> None:
        """Puts the rows on disk."""
        for name in self._columns:
            with contextlib.suppress(FileNotFoundError):
                flush(self._run / name)
