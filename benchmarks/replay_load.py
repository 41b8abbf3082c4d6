"""The replay service over its sockets, with the racer's frames, once its ring is full."""

import contextlib
import time
from functools import partial

from benchmarks.measuring import Row, in_turn, run_peer
from benchmarks.synthetic import Drawer, Inserters, replay_service
from hotlap_core.transport.connections import wait_for_any

SMALL, LARGE = 100_000, 1_000_000
_TIMED_STEPS, _TIMED_BATCHES, _MOST_SECONDS = 1_000_000, 16_000, 300


def _rate(peer, counter, until):
    began, first = time.perf_counter(), getattr(peer, counter)
    while getattr(peer, counter) < until:
        wait_for_any(0.1, *peer.connections)
        peer.tick()
        if time.perf_counter() - began > _MOST_SECONDS:
            raise TimeoutError("The replay service has stopped answering.")
    return (getattr(peer, counter) - first) / (time.perf_counter() - began)


def _hotlap(capacity, actors):
    # The warm-up needs no learner, and the few steps after it make all the batches due.
    total = capacity + _TIMED_STEPS
    chosen = {"replay_capacity": capacity, "warmup_steps": total, "replay_ratio": 4096, "n_step": 1}
    with (
        replay_service(**chosen) as (plan, process),
        contextlib.closing(Inserters(plan, actors)) as inserters,
        contextlib.closing(Drawer(plan)) as drawer,
    ):
        _rate(inserters, "steps_stored", capacity)
        inserts = _rate(inserters, "steps_stored", total)
        _rate(inserters, "steps_stored", total + 256)
        _rate(drawer, "updates", 100)
        batches = _rate(drawer, "updates", _TIMED_BATCHES)
        return {
            "inserts": inserts,
            "batches": batches,
            "bytes": process.memory_info().rss / capacity,
        }


def replay():
    sides = {
        "usual": [partial(_hotlap, SMALL, 4)],
        "TorchRL": [partial(run_peer, "torchrl_replay", SMALL, folder="torchrl")],
        "large": [partial(_hotlap, LARGE, 4)],
        "crowd": [partial(_hotlap, SMALL, 64)],
    }
    results = in_turn(sides, "inserts")

    def of(side, figure):
        return [each[figure] for each in results[side]]

    figures = {"inserts": "Replay inserts/s", "batches": "Prioritized batches/s"}
    for figure, work in figures.items():
        yield Row(work, of("usual", figure), "TorchRL's Ray buffer", of("TorchRL", figure), 3)
    for figure, work in figures.items():
        yield Row(
            f"{work} at 1,000,000", of("large", figure), "At 100,000", of("usual", figure), 0.8
        )
    yield Row(
        "Inserts/s from 64 actors", of("crowd", "inserts"), "From 4", of("usual", "inserts"), 0.8
    )
    yield (
        f"At 1,000,000 the replay's whole process holds {max(of('large', 'bytes')):,.0f} resident "
        "bytes a transition. The target is at most 5,200."
    )
