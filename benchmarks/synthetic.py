"""A real replay service in its own process, and peers that load it without playing or learning."""

import contextlib
import os
from pathlib import Path

import numpy as np
import psutil

from benchmarks.inputs import RACER, make_plan
from hotlap.launch.process_launcher import ProcessLauncher
from hotlap_core.storage.scratch import scratch_folder
from hotlap_core.transport.connections import Connection
from hotlap_core.transport.messages import (
    CHUNK_STEPS,
    FIRST,
    MIDDLE,
    NO_ACTION,
    TERMINATED,
    Batches,
    BatchRequest,
    Chunk,
    Grant,
    Heartbeat,
    Priorities,
)

_EPISODE_CHUNKS = 16


@contextlib.contextmanager
def replay_service(architecture=RACER, **settings):
    """Yields its plan and its process."""
    with scratch_folder(20) as folder:
        plan = make_plan(Path(folder), architecture, "ipc", **settings)
        with (
            contextlib.closing(ProcessLauncher(Path(folder), Path(os.devnull))) as launcher,
            # Unread, it holds minutes of the service's reports.
            contextlib.closing(Connection(plan.endpoints.control, listen=True)),
        ):
            launcher.set_plan(plan)
            earlier = psutil.Process().children()
            launcher.start("replay", "")
            yield (
                plan,
                next(each for each in psutil.Process().children() if each not in earlier),
            )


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
        self.connections = [Connection(plan.endpoints.chunks, Grant) for _ in range(count)]
        self._chunks, self._sent = episode_chunks(), [0] * count
        self.steps_stored = 0
        for incarnation, connection in enumerate(self.connections):
            connection.send(Heartbeat(incarnation=incarnation, steps_played=0))

    def tick(self):
        for incarnation, connection in enumerate(self.connections):
            for received in list(connection.receive())[-1:]:
                self.steps_stored = max(self.steps_stored, received.message.env_steps)
                for number in range(
                    self._sent[incarnation], received.message.until_step // CHUNK_STEPS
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
                    connection.send(chunk)

    def close(self):
        for connection in self.connections:
            connection.close()


class Drawer:
    """A learner that answers each batch with priorities, and asks as the real one does."""

    def __init__(self, plan):
        self.connections = [Connection(plan.endpoints.batches, Batches)]
        self._random, self.updates = np.random.default_rng(0), 0
        self._batch_request()

    def _batch_request(self):
        counts = {"updates": self.updates, "until_update": self.updates + 16}
        self.connections[0].send(BatchRequest(incarnation=1, batches_per_message=8, **counts))

    def tick(self):
        for received in self.connections[0].receive():
            rows, sender = received.message.rows, received.message.incarnation
            errors = self._random.random(rows.shape, np.float32)
            answer = Priorities(incarnation=1, replay_incarnation=sender, rows=rows, errors=errors)
            self.connections[0].send(answer)
            self.updates += len(rows)
            self._batch_request()

    def close(self):
        self.connections[0].close()
