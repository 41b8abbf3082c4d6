"""`hotlap report`."""

import sys
from collections.abc import Sequence
from pathlib import Path

from actors.games.racing.movies import is_movie
from hotlap.evaluation import showcase
from hotlap.evaluation.best_policy import find_policy
from hotlap.evaluation.playback import play_movie
from hotlap.reports.page import MOST_RUNS, Reference, render, write_report
from hotlap.store.checkpoints import Checkpoints
from hotlap.store.run_folder import (
    REPORT_FILE,
    locked,
    missing_parts,
    read_chosen_settings,
    read_settings,
)
from hotlap_core.config.parsing import expanded
from hotlap_core.config.user_files import writable_path
from hotlap_core.errors import RunError, UserError
from hotlap_core.storage.atomic_write import write_atomically

_OVERLAY_FILE = Path("comparison.html")


def _bring_showcase_up_to_date(run: Path) -> None:
    """The tables alone still make a report, of a run that is busy or whose ROM is elsewhere."""
    shown = showcase.read_showcase(run)
    cause = "The run is still training, and will record its own."
    try:
        with locked(run):
            cause = ""
            best = find_policy(run).path
            if not shown or shown.weights_file != best.name or not showcase.is_whole(run, shown):
                showcase.record(run, read_settings(run), best, races_per_track=1)
    except (UserError, RunError, OSError) as error:
        cause = cause if cause and isinstance(error, UserError) else str(error)
        if not shown:
            print(f"No new video or maps of {run}. {cause}", file=sys.stderr)


def _reference(against: Path, run: Path) -> Reference:
    if is_movie(against):
        line = play_movie(read_settings(run), against)
        return Reference(against.name, {line.race.track: line})
    read_chosen_settings(against)
    _bring_showcase_up_to_date(against)
    if not ((shown := showcase.read_showcase(against)) and shown.lines):
        raise UserError(f"{against} has no races to compare with. Change --against.")
    return Reference(against.resolve().name, shown.lines)


def report(runs: Sequence[Path], output: Path | None, against: Path | None) -> Path:
    runs = list({expanded(run).resolve(): expanded(run) for run in runs}.values())
    if not 1 <= len(runs) <= MOST_RUNS:
        raise UserError(f"A report is of 1 to {MOST_RUNS} run folders, not {len(runs)}.")
    for run in runs:
        read_chosen_settings(run)
    usual = runs[0] / REPORT_FILE if len(runs) == 1 else _OVERLAY_FILE
    path = writable_path(output or usual, "--output", ".html")
    reference = _reference(against, runs[0]) if against else None
    is_own = len(runs) == 1 and not output
    if is_own and path.exists() and (lost := missing_parts(runs[0], Checkpoints(runs[0]))):
        raise UserError(
            f"{runs[0]} lacks its {' and '.join(lost)}, so a new report would show less than "
            f"{path} does. Restore that, or name another file with --output."
        )
    for run in runs if against or len(runs) == 1 else ():
        _bring_showcase_up_to_date(run)
    if is_own:
        return write_report(runs[0], reference)
    write_atomically(path, render(runs, reference))
    return path
