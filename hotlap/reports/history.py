"""A run's tables, boiled down to a few hundred points whatever their length."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow
from numpy.typing import NDArray
from pyarrow import csv

from hotlap.metrics import ROLES
from hotlap.table_files import csv_text, read_table_file
from hotlap.tables import EPISODES, EVALUATIONS, METRICS
from hotlap_core.errors import UserError

Column = NDArray[Any]
_OUR_ROW = re.compile(rb"\n[\d.]+,\d+,")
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


def _csv_bytes(path: Path, needed: list[str]) -> bytes:
    """Its whole rows. A long run's file is only parsed here if it has been saved again."""
    text = path.read_bytes() if path.exists() else b""
    lines = text.count(b"\r\n")
    if text.endswith(b"\r\n") and text[:1].isalpha() and len(_OUR_ROW.findall(text)) == lines - 1:
        return text
    table = read_table_file(path, needed)
    return csv_text([table.headings, *table.records()]).encode()


def _read(path: Path, *numbers: str, by_track: bool = False) -> dict[str, Column]:
    """In the order of the first of the numbers. Tracks come as one mask each."""
    types = dict.fromkeys(numbers, pyarrow.float64())
    types |= {"track": pyarrow.dictionary(pyarrow.int32(), pyarrow.string())} if by_track else {}
    if (text := _csv_bytes(path, list(types))).count(b"\n", 0, 2**16) < 2:
        return {name: np.empty(0) for name in numbers}
    options = csv.ConvertOptions(column_types=types, include_columns=list(types))
    try:
        table = csv.read_csv(pyarrow.BufferReader(text), convert_options=options)
    except pyarrow.ArrowException as error:
        raise UserError(f"{path} is not as Hotlap wrote it: {str(error)[:200]}") from None
    table = table.sort_by(numbers[0])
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
    metrics = _read(
        run / METRICS, "seconds", "env_steps", *_METRICS, *(f"{role}_busy" for role in ROLES)
    )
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
