"""A run's tables, boiled down to a few hundred points whatever their length."""

from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotlap.store.csv_files import Table, read_csv
from hotlap.store.metrics import ROLES, TERM_PREFIX
from hotlap.store.tables import EPISODES, EVALUATIONS, METRICS

Column = NDArray[Any]
_MOST_POINTS = 300
_LEAST_EPISODES_A_POINT = 4
_SMOOTH_EPISODES, _LEAST_POINTS = 20, 25
"""A score curve averages that many episodes, if it then still has that many points."""
_METRICS = ("q_value", "loss", "steps_per_second", "epsilon")


class Curve(NamedTuple):
    steps: Column
    values: Column
    rows_a_point: int = 1
    """The most rows of its table that one point is the mean of."""


class TrackHistory(NamedTuple):
    finish_rate: Curve
    """Of training episodes."""
    training_frames: Curve
    evaluation_frames: Curve


class History(NamedTuple):
    metrics: dict[str, Curve]
    busy_shares: dict[str, float]
    """By role, over the later half of the run."""
    tracks: dict[str, TrackHistory]


def thinned(steps: Column, values: Column, least_rows: int = 1) -> Curve:
    """Means over runs of rows. Rows without a value are left out."""
    known = np.isfinite(values) & np.isfinite(steps)
    steps, values = steps[known], values[known]
    points = min(_MOST_POINTS, -(-len(values) // least_rows))
    edges = np.linspace(0, len(values), points + 1).astype(int)
    middles, means = (
        np.add.reduceat(each, edges[:-1]) / np.diff(edges) for each in (steps, values)
    )
    return Curve(middles, means, int(np.diff(edges).max(initial=1)))


def _track_curves(table: Table, column: str, least_rows: int = 1) -> defaultdict[str, Curve]:
    curves = defaultdict[str, Curve](lambda: Curve(np.empty(0), np.empty(0)))
    if {"track", column} <= set(table.headings):
        tracks = table.texts("track").combine_chunks().dictionary_encode()
        steps, values = table.numbers("env_steps"), table.numbers(column)
        for code, name in enumerate(tracks.dictionary.to_pylist()):
            here = np.asarray(tracks.indices) == code
            curves[name] = thinned(steps[here], values[here], least_rows)
    return curves


def read_history(run: Path) -> History:
    busy_columns = {role: f"{role}_busy" for role in ROLES}
    columns = [*_METRICS, *busy_columns.values()]
    metrics = read_csv(run / METRICS, ["seconds", "env_steps", *columns]).own_rows()
    steps = metrics.numbers("env_steps")
    curves = {name: thinned(steps, metrics.numbers(name)) for name in columns}
    for name in [each for each in metrics.headings if each.startswith(TERM_PREFIX)]:
        if np.nan_to_num(paid := metrics.numbers(name, among_notes=True)).any():
            curves[name] = thinned(steps, paid)
    busy = {role: curves[name].values for role, name in busy_columns.items()}
    shares = {role: each[len(each) // 2 :].mean() for role, each in busy.items() if len(each)}
    training, evaluation = (
        read_csv(run / name, ["env_steps"]).own_rows() for name in (EPISODES, EVALUATIONS)
    )
    # From the episodes themselves, of which even a run of seconds has many.
    for name in {"score", "finished"} & {*training.headings}:
        least = _LEAST_EPISODES_A_POINT if name == "finished" else 1
        least = max(least, min(_SMOOTH_EPISODES, len(training.cells) // _LEAST_POINTS))
        curves[name] = thinned(training.numbers("env_steps"), training.numbers(name), least)
    by_track = (
        _track_curves(training, "finished", _LEAST_EPISODES_A_POINT),
        _track_curves(training, "race_frames"),
        _track_curves(evaluation, "race_frames"),
    )
    names = [*by_track[0], *by_track[-1]]
    return History(curves, shares, {n: TrackHistory(*(c[n] for c in by_track)) for n in names})
