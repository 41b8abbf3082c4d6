"""A run's tables, boiled down to a few hundred points whatever their length."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow
from numpy.typing import NDArray
from pyarrow import csv

from hotlap.metrics import ROLES
from hotlap.tables import EPISODES, EVALUATIONS, METRICS
from hotlap_core.errors import UserError

Column = NDArray[Any]
_MOST_POINTS = 300
_LEAST_EPISODES_A_POINT = 4
_METRICS = ("score", "finish_rate", "q_value", "loss", "steps_per_second", "epsilon")


class Curve(NamedTuple):
    steps: Column
    values: Column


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


def _read(path: Path, *numbers: str, by_track: bool = False) -> dict[str, Column]:
    """Whole rows only, since the run may be writing one. Tracks come as one mask each."""
    text = path.read_bytes() if path.exists() else b""
    if text.count(b"\n", 0, 2**16) < 2:
        return {name: np.empty(0) for name in numbers}
    types = dict.fromkeys(numbers, pyarrow.float64())
    types |= {"track": pyarrow.dictionary(pyarrow.int32(), pyarrow.string())} if by_track else {}
    options = csv.ConvertOptions(column_types=types, include_columns=list(types))
    try:
        whole = pyarrow.py_buffer(text)[: text.rfind(b"\n") + 1]
        table = csv.read_csv(pyarrow.BufferReader(whole), convert_options=options)
    except pyarrow.ArrowException as error:
        raise UserError(f"{path} is not as Hotlap wrote it: {str(error)[:200]}") from None
    columns = {name: table[name].to_numpy() for name in numbers}
    if by_track:
        tracks = table["track"].combine_chunks()
        codes = tracks.indices.to_numpy()
        columns |= {f"/{name}": codes == code for code, name in enumerate(tracks.dictionary)}
    return columns


def thinned(steps: Column, values: Column, least_rows: int = 1) -> Curve:
    """Means over runs of rows. Rows without a value are left out."""
    known = ~np.isnan(values)
    steps, values = steps[known], values[known]
    points = min(_MOST_POINTS, -(-len(values) // least_rows))
    edges = np.linspace(0, len(values), points + 1).astype(int)
    return Curve(*(np.add.reduceat(each, edges[:-1]) / np.diff(edges) for each in (steps, values)))


def _track_curve(table: dict[str, Column], track: str, column: str, least_rows: int = 1) -> Curve:
    here = table.get(f"/{track}", slice(0))
    return thinned(table["env_steps"][here], table[column][here], least_rows)


def read_history(run: Path, racing: bool) -> History:
    metrics = _read(run / METRICS, "env_steps", *_METRICS, *(f"{role}_busy" for role in ROLES))
    curves = {name: thinned(metrics["env_steps"], metrics[name]) for name in _METRICS}
    busy = {role: thinned(metrics["env_steps"], metrics[f"{role}_busy"]).values for role in ROLES}
    shares = {
        role: float(each[len(each) // 2 :].mean()) for role, each in busy.items() if len(each)
    }
    if not racing:
        return History(curves, shares, {})
    training, evaluation = (
        _read(run / name, "env_steps", "finished", "race_frames", by_track=True)
        for name in (EPISODES, EVALUATIONS)
    )
    tracks = {
        track: TrackHistory(
            _track_curve(training, track, "finished", _LEAST_EPISODES_A_POINT),
            _track_curve(training, track, "race_frames"),
            _track_curve(evaluation, track, "race_frames"),
        )
        for track in (key[1:] for key in training | evaluation if key.startswith("/"))
    }
    return History(curves, shares, tracks)
