"""`hotlap report`."""

import sys
from collections.abc import Sequence
from pathlib import Path

from hotlap.reports import showcase
from hotlap.reports.page import MOST_RUNS, render, write_report
from hotlap.run_folder import REPORT_FILE, locked, read_chosen_settings, read_settings
from hotlap_core.drafts import write_atomically
from hotlap_core.errors import UserError
from hotlap_core.spelling import expanded
from hotlap_core.user_files import writable_path

_OVERLAY_FILE = Path("comparison.html")


def _bring_showcase_up_to_date(run: Path) -> None:
    """The tables alone still make a report, of a run that is busy or whose ROM is elsewhere."""
    if showcase.read_showcase(run):
        return
    cause = "It is training, and makes them itself."
    try:
        with locked(run):
            cause = ""
            showcase.record(run, read_settings(run), races_per_track=1)
    except (UserError, OSError) as error:
        cause = cause if cause and isinstance(error, UserError) else str(error)
        print(f"No new video or maps of {run}. {cause}", file=sys.stderr)


def report(runs: Sequence[Path], output: Path | None) -> Path:
    runs = list({expanded(run).resolve(): expanded(run) for run in runs}.values())
    if not 1 <= len(runs) <= MOST_RUNS:
        raise UserError(f"A report is of 1 to {MOST_RUNS} run folders, not {len(runs)}.")
    for run in runs:
        read_chosen_settings(run)
    usual = runs[0] / REPORT_FILE if len(runs) == 1 else _OVERLAY_FILE
    path = writable_path(output or usual, "--output", ".html")
    if len(runs) == 1:
        _bring_showcase_up_to_date(runs[0])
        if not output:
            return write_report(runs[0])
    write_atomically(path, render(runs))
    return path
