"""Wall time from the command to a policy that finishes nine greedy races of ten.

Both trainers save their policy every few seconds, and one judge races each. The trainer's processes
are suspended meanwhile, and that time is not counted.
"""

import contextlib
import functools
import itertools
import json
import math
import multiprocessing
import os
import re
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import psutil
from threadpoolctl import threadpool_limits

from actors.games.registry import open_environment
from actors.greedy import REPORT_SEEDS, play_greedily
from actors.policy import Policy
from benchmarks.measuring import Row, command, note, peers_environment
from hotlap.run.machine import usable_cores
from hotlap.terminal.output import markdown_table
from hotlap_core.config.recipes import PIXEL_DEFAULTS
from hotlap_core.config.settings import Settings
from hotlap_core.storage.checksummed_files import SUFFIX
from hotlap_core.storage.weight_files import read_weights

PEER = "Stable-Baselines3"
_PLAIN = {name: getattr(Settings(), name) for name in PIXEL_DEFAULTS.keys() - {"centre_pictures"}}
TRIALS = [
    {},
    {"n_step": 5},
    {"learning_rate": 1e-3},
    {"n_step": 5, "learning_rate": 6e-4, "target_period": 125},
    {"n_step": 8, "learning_rate": 6e-4},
    {"n_step": 5, "replay_ratio": 16},
    {"n_step": 5, "learning_rate": 6e-4, "replay_ratio": 4, "target_period": 125},
    {"n_step": 5, "adam_epsilon": 1e-6, "epsilon_decay": 2500},
]
"""Changes to the plain settings, which `tune` tries on the peer."""
PEERS_BEST = TRIALS[1]
TUNING_SEED, SEEDS, _RAM_SEEDS = 100, range(41, 51), (31, 32, 33)
_SNAPSHOT_SECONDS, _MOST_SECONDS = 5.0, 600.0
_RACES, _MOST_FAILURES, _JUDGES = 10, 1, 2


class Finish(NamedTuple):
    seconds: float
    steps: float


@functools.cache
def _environment(inputs):
    return open_environment(Settings(inputs=inputs))


def _fails(inputs, path, number):
    """The hardest track has the first races, so that a poor policy is soon known."""
    environment = _environment(inputs)
    round_ = itertools.cycle(reversed(tracks := environment.evaluation_round))
    track = sorted(itertools.islice(round_, _RACES), key=tracks.index, reverse=True)[number]
    with threadpool_limits(1):
        policy = Policy(*read_weights(path))
        return not play_greedily(environment, policy, track, (REPORT_SEEDS, number)).finished


@functools.cache
def _judges():
    return ProcessPoolExecutor(_JUDGES, multiprocessing.get_context("spawn"))


def _finishes(inputs, path):
    failures = 0
    for numbers in itertools.batched(range(_RACES), _JUDGES):
        failures += sum(_judges().map(functools.partial(_fails, inputs, path), numbers))
        if failures > _MOST_FAILURES:
            return False
    return True


def _command(side, run, chosen, one_core):
    chosen = chosen | {"steps": 10**6}
    if side == PEER:
        threads = 1 if one_core else min(4, usable_cores())
        arguments = run, _SNAPSHOT_SECONDS, threads, json.dumps(_PLAIN | chosen)
        return command("benchmarks.peers.sb3_racer", *arguments)
    chosen |= {"checkpoint_seconds": _SNAPSHOT_SECONDS, "snapshot_minutes": 0.01, "device": "cpu"}
    chosen |= {"evaluation_share": 0, "replay_saved_share": 0, "run": run}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in chosen.items()]
    return command("hotlap", "train", *flags, *["--serial"] * one_core)


def _signal_all(process, number):
    for each in (process, *process.children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            each.send_signal(number)


def first_finish(side, chosen, most_seconds=_MOST_SECONDS, one_core=False):
    """Infinite if it takes longer. On one core it is processor time, which other work spares."""
    with (
        tempfile.TemporaryDirectory() as run,
        peers_environment() as environment,
    ):
        arguments, began = _command(side, run, chosen, one_core), time.monotonic()
        environment = environment if side == PEER else os.environ
        trainer = psutil.Popen(arguments, env=environment, stdout=subprocess.DEVNULL)

        def elapsed():
            return sum(trainer.cpu_times()[:2]) if one_core else time.monotonic() - began

        try:
            judged = set()
            while (seconds := elapsed()) < most_seconds:
                if trainer.poll() is not None:
                    raise RuntimeError(f"{side} ended with status {trainer.returncode}.")
                if new := set(Path(run).glob(f"snapshots/*{SUFFIX}")) - judged:
                    judged, paused_at = judged | new, time.monotonic()
                    _signal_all(trainer, signal.SIGSTOP)
                    path = max(new, key=os.path.getmtime)
                    if _finishes(chosen.get("inputs", "pixels"), path):
                        note(f"{side}, {chosen}: {seconds:.0f} s, at {path.name}")
                        return Finish(seconds, int(re.search(r"\d+", path.name)[0]))
                    _signal_all(trainer, signal.SIGCONT)
                    began += time.monotonic() - paused_at
                    # Its own timer ran on, so it saves again at once. That one is passed over.
                    time.sleep(1.0)
                    judged |= set(Path(run).glob(f"snapshots/*{SUFFIX}"))
                time.sleep(0.1)
            note(f"{side}, {chosen}: not in {most_seconds:.0f} s")
            return Finish(math.inf, math.inf)
        finally:
            if trainer.poll() is None:
                _signal_all(trainer, signal.SIGCONT)
                trainer.terminate()
            trainer.wait(120)


def tune():
    """A trial is stopped once it is slower than the best so far."""
    found = []
    for trial in TRIALS:
        chosen, best = trial | {"seed": TUNING_SEED}, min([_MOST_SECONDS / 2, *found])
        found.append(first_finish(PEER, chosen, best, one_core=True).seconds)
    rows = [
        [json.dumps(trial), f"{seconds:.0f}" if seconds < math.inf else "slower"]
        for trial, seconds in zip(TRIALS, found, strict=True)
    ]
    yield markdown_table([f"{PEER} on one core", "Processor seconds"], rows)


def _rows(work, ours, theirs, target):
    (seconds, steps), (their_seconds, their_steps) = (
        zip(*side, strict=True) for side in (ours, theirs)
    )
    yield Row(f"Seconds {work}", seconds, PEER, their_seconds, target, True)
    yield Row(f"Steps {work}", steps, PEER, their_steps, None, True)


def finish():
    ours, theirs = [], []
    for seed in SEEDS:
        ours.append(first_finish("Hotlap", {"seed": seed}))
        theirs.append(first_finish(PEER, PEERS_BEST | {"seed": seed}))
    yield from _rows("to finish 90% of races", ours, theirs, 3)
    taught = [first_finish("Hotlap", {"demos": "scripted", "seed": seed}) for seed in SEEDS]
    yield from _rows("to finish 90% of races, with `--demos scripted`", taught, theirs, 5)


def ram():
    found = [first_finish("Hotlap", {"inputs": "ram", "seed": seed}, 120) for seed in _RAM_SEEDS]
    seconds = [round(each.seconds, 0) for each in found]
    yield f"Seconds to finish 90% of races with --inputs ram: {seconds}"
