"""Reads a run's CSV file, as Hotlap wrote it or as a spreadsheet or git saved it again."""

import contextlib
import csv
import io
import re
from collections.abc import Collection, Iterable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from hotlap_core.errors import UserError

Row = list[str]
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+(E[-+]?\d+)?", re.IGNORECASE)


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


class TableFile(NamedTuple):
    headings: Row
    """They may be in another order, and the user may have added some."""
    rows: list[Row]
    torn: list[Row]
    """The last row, if its writer had not finished it."""

    def number(self, row: Row, heading: str) -> float | None:
        """None for a row of the user's own, such as a note or a total."""
        with contextlib.suppress(ValueError, IndexError):
            return float(row[self.headings.index(heading)])
        return None

    def records(self) -> list[Row]:
        """Hotlap's own rows, in the order in which they happened."""
        order = next(name for name in ("episode", "seconds", "env_steps") if name in self.headings)
        numbers = [self.number(row, order) for row in self.rows]
        ours = sorted((number, at) for at, number in enumerate(numbers) if number is not None)
        width = len(self.headings)
        return [(self.rows[at] + [""] * width)[:width] for _, at in ours]


def read_table_file(
    path: Path, needed: Collection[str], most_lines: int | None = None
) -> TableFile:
    """A file that is missing or empty has only the needed headings."""
    fix = "Save it again as CSV in UTF-8, or move it out of the run folder."
    try:
        text = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
        first_line = text[: 2**16].splitlines()[0] if text else ""
        # Where the decimal mark is a comma, a spreadsheet parts its cells with semicolons.
        delimiter = max(",;\t", key=first_line.count)
        lines = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
        rows = list(islice(filter(any, lines), most_lines))
    except (UnicodeDecodeError, csv.Error) as error:
        raise UserError(f"{path} cannot be read as a table: {error}. {fix}") from None
    headings, *rows = rows or [list(needed)]
    if missing := [name for name in needed if name not in headings]:
        raise UserError(f"{path} has no column '{missing[0]}'. Put it back. {fix}")
    if delimiter != ",":
        rows = [[_with_decimal_point(cell) for cell in row] for row in rows]
    torn = bool(rows) and not text.endswith(("\n", "\r")) and len(rows[-1]) < len(headings)
    return TableFile(headings, rows[: len(rows) - torn], rows[len(rows) - torn :])


def _with_decimal_point(cell: str) -> str:
    return cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell
