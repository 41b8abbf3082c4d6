"""`hotlap runs`: every run under a folder."""

import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from rich.console import Console
from rich.table import Table
from rich.text import Text

from actors.greedy import races_in
from hotlap.store import run_folder
from hotlap.store.checkpoints import Checkpoints
from hotlap_core.config.parsing import expanded
from hotlap_core.errors import UserError
from hotlap_core.records import Episode


class ListedRun(NamedTuple):
    run: str
    game: str | None
    env_steps: int | None
    best: str
    """In words. For a run that cannot be read, the reason."""
    size_bytes: int


def _best_result(episodes: Sequence[Episode]) -> str:
    if not (races := races_in(episodes)):
        return f"score {fmean(each.score for each in episodes):,.5g}"
    times = [race.race_frames for race in races if race.race_frames]
    pace = f"{fmean(times):,.0f} frames" if times else f"{fmean(r.laps for r in races):.1f} laps"
    return f"{len(times)}/{len(races)} finished, {pace}"


def _listed(run: Path) -> ListedRun:
    size = run_folder.size_bytes(run)
    try:
        game, checkpoints = run_folder.read_chosen_settings(run).game, Checkpoints(run)
        if checkpoints.best:
            best = _best_result(checkpoints.best.episodes)
        else:
            best = "not evaluated" if checkpoints.newest else "no checkpoint"
    except (UserError, OSError) as error:
        return ListedRun(str(run), None, None, str(error), size)
    name = Path(game).name if game.lower().endswith(".toml") else game
    return ListedRun(str(run), name, checkpoints.counters.env_steps, best, size)


def list_runs(folder: Path) -> list[ListedRun]:
    """The oldest first."""
    found = expanded(folder).rglob(run_folder.SETTINGS_FILE)
    return [_listed(path.parent) for path in sorted(found, key=lambda path: path.stat().st_mtime)]


def print_runs(folder: Path, runs: list[ListedRun]) -> None:
    if not runs:
        print(f"There are no runs in {folder}. `hotlap train` makes one.")
        return
    table = Table(box=None, pad_edge=False)
    for heading in ("Run", "Game", "Steps", "Best result", "Size"):
        side: Any = "right" if heading in ("Steps", "Size") else "left"
        table.add_column(heading, justify=side, overflow="fold")
    for run, game, steps, best, size in runs:
        cells = (
            run,
            game or "-",
            "-" if steps is None else f"{steps:,}",
            best,
            f"{size / 1e6:,.1f} MB",
        )
        table.add_row(*map(Text, cells))
    # In a pipe no path is broken over two lines.
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)
