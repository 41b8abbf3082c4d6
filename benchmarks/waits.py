"""Seconds that users wait for whole commands, on a small input and on one ten times larger."""

import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measuring import note, run_module
from benchmarks.synthetic import episode_chunks
from hotlap.store.checkpoints import Checkpoints
from hotlap.store.run_folder import change_settings, read_settings, read_summary
from hotlap.store.tables import EPISODES, METRICS
from hotlap.terminal.output import markdown_table
from replay_service.replay import NO_ROW, Replay
from replay_service.segments import SegmentStore

_TRAINED_STEPS = 8_000


def _seconds(*arguments):
    began = time.perf_counter()
    run_module("hotlap", *arguments, stderr=subprocess.DEVNULL)
    return time.perf_counter() - began


def _import_seconds():
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import hotlap"], check=True, timeout=60)
    return time.perf_counter() - began


def _first_step_seconds(run, *flags):
    _seconds("train", "--steps", 1, "--evaluation-share", 0, "--run", run, *flags)
    return read_summary(run).seconds


def _changed(run, **changes):
    change_settings(run, changes, env_steps=0)
    return run


def _grow(run, frames, table_rows):
    """Gives a run that much replay and that many rows. Returns the time to save the replay."""
    checkpoints = Checkpoints(run)
    manifest = checkpoints.newest.model_copy(deep=True)
    replay, last_row = Replay(read_settings(run), manifest.architecture), NO_ROW
    for chunk in itertools.islice(itertools.cycle(episode_chunks()), frames // 32):
        last_row = replay.append(chunk, last_row)
    for name in (EPISODES, METRICS):
        header, *rows = (run / name).read_bytes().splitlines(keepends=True)
        count = table_rows if name == EPISODES else table_rows // 10
        text = header + b"".join(itertools.islice(itertools.cycle(rows), count))
        (run / name).write_bytes(text)
    os.sync()
    began, snapshot = time.perf_counter(), manifest.state
    saving = SegmentStore(replay, checkpoints.folder, 1.0).save(manifest.number)
    snapshot.segments, snapshot.priorities_file = saving.result()
    snapshot.rows_written = replay.rows_written
    checkpoints.commit(manifest)
    return time.perf_counter() - began


def _at_size(folder, trained, scale):
    run = shutil.copytree(trained, folder / f"run-{scale}")
    found = {"Checkpoint of 10,000 new frames": _grow(run, 10_000 * scale, 200_000 * scale)}
    found["`report` on 200,000 episodes"] = _seconds("report", run)
    more = ["--steps", _TRAINED_STEPS + 1]
    resuming = _seconds("resume", _changed(run, evaluation_share=0), *more)
    found["`resume` of both, for one step, to its end"] = resuming
    meadow = ["eval", run, "--track", "meadow", "--episodes"]
    found["`eval` of one race"] = _seconds(*meadow, scale)
    _changed(run, step_limit=80 * scale)
    for kind in ("mp4", "gif"):
        recording = _seconds(*meadow, 1, "--video", folder / f"race.{kind}")
        found[f"`eval --video` of 80 steps, as {kind.upper()}"] = recording
    study = ["--variants", "plain,both", "--steps", 600, "--episodes", 1, "--seeds", scale]
    comparing = _seconds("compare", "banana", *study, "--run", folder / f"study-{scale}")
    found["`compare` of two trials of 600 steps"] = comparing
    note(found)
    return found


def _records(folder, trained):
    meadow, movie = [trained, "--track", "meadow"], folder / "race.bk2"
    return {
        "`eval --movie` of one race": _seconds("eval", *meadow, "--clean-start", "--movie", movie),
        "`playback` of that movie": _seconds("playback", movie),
        "`playback --video` of it": _seconds("playback", movie, "--video", folder / "movie.mp4"),
        "`polish --minutes 1`": _seconds("polish", *meadow, "--minutes", 1),
    }


def waits():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fixed = {"`import hotlap`": _import_seconds(), "`hotlap --help`": _seconds("--help")}
        for flag in ("--ray", "--no-ray", "--serial"):
            fixed[f"`train {flag}`, to the first step"] = _first_step_seconds(folder / flag, flag)
        _seconds("train", "--steps", _TRAINED_STEPS, "--run", folder / "trained")
        small, large = (_at_size(folder, folder / "trained", scale) for scale in (1, 10))
        fixed |= _records(folder, folder / "trained")
    rows = [[work, f"{seconds:.1f}", ""] for work, seconds in fixed.items()]
    rows += [[work, f"{small[work]:.1f}", f"{large[work]:.1f}"] for work in small]
    yield markdown_table(["Wait", "Seconds", "Ten times larger"], rows)
