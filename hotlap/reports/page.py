"""Gathers what the page shows from run folders. It opens no game."""

import base64
import contextlib
import os
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import jinja2
from filelock import FileLock

from actors.games.registry import kind_of
from actors.greedy import races_in
from hotlap.evaluation.showcase import Showcase, best_episodes, read_showcase, video_path
from hotlap.reports import charts
from hotlap.reports.charts import Series
from hotlap.reports.history import History, read_history
from hotlap.store.metrics import TERM_PREFIX
from hotlap.store.run_folder import (
    REPORT_FILE,
    Summary,
    read_chosen_settings,
    read_settings,
    read_summary,
)
from hotlap.store.setting_changes import read_changes
from hotlap_core.config.settings import Settings
from hotlap_core.errors import UserError
from hotlap_core.records import Episode
from hotlap_core.storage.atomic_write import write_atomically

MOST_RUNS = len(charts.COLOURS)
_MOST_VIDEO_BYTES = 64 * 2**20
_WAIT_SECONDS = 120
_CURVES = {
    "score": "Score, last 20 episodes",
    "finish_rate": "Finish rate, last 20 episodes",
    "q_value": "Q value",
    "loss": "Loss",
    "epsilon": "Epsilon",
    "steps_per_second": "Steps a second",
}
_ADVICE = {
    "actors": "More actors or machines would speed it up.",
    "replay": "A larger --batch-size, or less --recolour-share, would speed it up.",
    "learner": "A GPU, more --learner-threads or a lower --replay-ratio would speed it up.",
}


class Run(NamedTuple):
    name: str
    colour: str
    settings: Settings
    summary: Summary | None
    history: History
    showcase: Showcase | None
    episodes: Sequence[Episode]
    """Greedy ones of the best policy."""
    reference_frames: dict[str, int | None]
    folder: Path


def _read_run(folder: Path, name: str, colour: str) -> Run:
    settings, showcase, references = read_chosen_settings(folder), read_showcase(folder), {}
    with contextlib.suppress(UserError):  # the run may have come without its game file
        references = kind_of(settings.game).tracks(read_settings(folder))
    episodes, history = best_episodes(folder, showcase), read_history(folder)
    summary = read_summary(folder)
    return Run(name, colour, settings, summary, history, showcase, episodes, references, folder)


def _names(folders: Sequence[Path]) -> list[str]:
    """As much of each path as tells it from the others."""
    paths = [folder.resolve() for folder in folders]
    shared = os.path.commonpath([path.parent for path in paths])
    return [str(path.relative_to(shared)) for path in paths]


def _result(run: Run, track: str) -> dict[str, Any] | None:
    if not (races := [each for each in races_in(run.episodes) if each.track == track]):
        return None
    times = [each.race_frames for each in races if each.race_frames]
    mean, reference = fmean(times) if times else None, run.reference_frames.get(track)
    gap = mean / reference - 1 if mean and reference else None
    laps = fmean(each.laps for each in races)
    return {"run": run, "races": len(races), "times": times, "mean": mean, "gap": gap, "laps": laps}


def _track(runs: Sequence[Run], track: str, steps: int) -> dict[str, Any]:
    here = [(run.history.tracks[track], run.colour) for run in runs if track in run.history.tracks]
    reference = next(filter(None, (run.reference_frames.get(track) for run in runs)), None)
    times = [Series(history.training_frames, colour) for history, colour in here]
    times += [Series(history.evaluation_frames, colour, dots=True) for history, colour in here]
    rates = [Series(history.finish_rate, colour) for history, colour in here]
    lines = [(run, run.showcase.lines.get(track)) for run in runs if run.showcase]
    return {
        "name": track,
        "reference": reference,
        "results": list(filter(None, (_result(run, track) for run in runs))),
        "finish_rate": charts.chart(rates, steps, share=True),
        "times": charts.chart(times, steps, reference=reference),
        "maps": [
            (run, line.race, len(charts.crashes(line)), charts.track_map(line))
            for run, line in lines
            if line
        ],
    }


def _video(run: Run) -> str | None:
    """In base64. A page of several runs would be too large with a video of each."""
    if run.showcase and not run.showcase.no_video:
        path = video_path(run.folder, run.showcase)
        if path.exists() and path.stat().st_size <= _MOST_VIDEO_BYTES:
            return base64.b64encode(path.read_bytes()).decode()
    return None


def render(folders: Sequence[Path]) -> str:
    runs = list(map(_read_run, folders, _names(folders), charts.COLOURS))
    steps = max(run.summary.env_steps if run.summary else 0 for run in runs)
    terms = (name for run in runs for name in run.history.metrics if name.startswith(TERM_PREFIX))
    titles = {
        name: f"Reward for {name.removeprefix(TERM_PREFIX)}, last 20 episodes" for name in terms
    }
    curves = {
        title: charts.chart(
            [Series(curve, run.colour) for run in runs if (curve := run.history.metrics.get(name))],
            steps,
            share=name == "finish_rate",
        )
        for name, title in (_CURVES | titles).items()
    }
    driven = [track for run in runs for track in run.history.tracks]
    in_games_order = (track for run in runs for track in run.reference_frames if track in driven)
    tracks = dict.fromkeys([*in_games_order, *driven])
    values = [run.settings.model_dump(mode="json") for run in runs]
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("hotlap.reports", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    return pages.get_template("page.html").render(
        runs=runs,
        curves=curves,
        tracks=[_track(runs, track, steps) for track in tracks],
        video=_video(runs[0]) if len(runs) == 1 else None,
        settings={name: [each[name] for each in values] for name in Settings.model_fields},
        changes=[(run, change) for run in runs for change in read_changes(run.folder)],
        advice=_ADVICE,
        written=time.strftime("%Y-%m-%d %H:%M"),
    )


def write_report(run: Path) -> Path:
    # A run that is training and `hotlap report` may both be at it.
    with FileLock(run / ".report.lock", _WAIT_SECONDS):
        write_atomically(run / REPORT_FILE, render([run]))
    return run / REPORT_FILE
