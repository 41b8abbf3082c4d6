"""A real replay service in its own process, and peers that load it without playing or learning."""

import contextlib
import os
from pathlib import Path

import numpy as np
import psutil

from hotlap.launch.processes import ProcessLauncher
from hotlap_core.links import Link
from hotlap_core.messages import (
    CHUNK_STEPS,
    FIRST,
    MIDDLE,
    NO_ACTION,
    TERMINATED,
    Batches,
    Chunk,
    Demand,
    Grant,
    Heartbeat,
    Priorities,
)
from hotlap_core.scratch import scratch_folder
from tests.support import RACER, make_plan

_EPISODE_CHUNKS = 16


@contextlib.contextmanager
def replay_service(architecture=RACER, **settings):
    """Yields its plan and its process."""
    with scratch_folder(20) as folder:
        plan = make_plan(Path(folder), architecture, "ipc", **settings)
        with (
            contextlib.closing(ProcessLauncher(Path(folder), Path(os.devnull))) as launcher,
            # Unread, it holds minutes of the service's reports.
            contextlib.closing(Link(plan.endpoints.orders, listen=True)),
        ):
            launcher.follow(plan)
            launcher.start("replay", "")
            yield plan, max(psutil.Process().children(), key=psutil.Process.create_time)


def episode_chunks():
    """The arrays of each chunk of one episode of noise."""
    random, rows = np.random.default_rng(0), _EPISODE_CHUNKS * CHUNK_STEPS + 1
    marks = np.array([FIRST, *[MIDDLE] * (rows - 2), TERMINATED], np.uint8)
    whole = {
        "frames": random.integers(256, size=(rows, *RACER.frame_shape), dtype=np.uint8),
        "actions": np.where(marks == FIRST, NO_ACTION, random.integers(5, size=rows)).astype("i2"),
        "rewards": random.normal(size=rows).astype(np.float32),
        "marks": marks,
    }
    edges = np.arange(1, _EPISODE_CHUNKS) * CHUNK_STEPS + 1
    parts = zip(*(np.split(array, edges) for array in whole.values()), strict=True)
    return [dict(zip(whole, each, strict=True)) for each in parts]


class Inserters:
    """Actors, each with a socket of its own, that send a chunk whenever they have the credit."""

    def __init__(self, plan, count):
        self.links = [Link(plan.endpoints.chunks, Grant) for _ in range(count)]
        self._chunks, self._sent = episode_chunks(), [0] * count
        self.steps_stored = 0
        for incarnation, link in enumerate(self.links):
            link.send(Heartbeat(incarnation=incarnation, steps_played=0))

    def tick(self):
        for incarnation, link in enumerate(self.links):
            for letter in list(link.receive())[-1:]:
                self.steps_stored = max(self.steps_stored, letter.message.env_steps)
                for number in range(
                    self._sent[incarnation], letter.message.until_step // CHUNK_STEPS
                ):
                    self._sent[incarnation] = number + 1
                    chunk = Chunk(
                        incarnation=incarnation,
                        steps_played=(number + 1) * CHUNK_STEPS,
                        number=number,
                        weights_version=0,
                        episodes=[],
                        **self._chunks[number % _EPISODE_CHUNKS],
                    )
                    link.send(chunk)

    def close(self):
        for link in self.links:
            link.close()


class Drawer:
    """A learner that answers each batch with priorities, and asks as the real one does."""

    def __init__(self, plan):
        self.links = [Link(plan.endpoints.batches, Batches)]
        self._random, self.updates = np.random.default_rng(0), 0
        self._demand()

    def _demand(self):
        counts = {"updates": self.updates, "until_update": self.updates + 16}
        self.links[0].send(Demand(incarnation=1, batches_per_message=8, **counts))

    def tick(self):
        for letter in self.links[0].receive():
            rows, sender = letter.message.rows, letter.message.incarnation
            errors = self._random.random(rows.shape, np.float32)
            answer = Priorities(incarnation=1, replay_incarnation=sender, rows=rows, errors=errors)
            self.links[0].send(answer)
            self.updates += len(rows)
            self._demand()

    def close(self):
        self.links[0].close()
