"""Actors and a learner that speak the protocol without an emulator or torch."""

import numpy as np

from hotlap_core.transport.connections import Connection
from hotlap_core.transport.messages import (
    CHUNK_STEPS,
    FIRST,
    MIDDLE,
    NO_ACTION,
    TERMINATED,
    TRUNCATED,
    Batches,
    BatchRequest,
    Chunk,
    Grant,
    Heartbeat,
)


class ChunkMaker:
    """Random episodes whose 2x2 frames spell out a number that no other frame has."""

    def __init__(self, incarnation, random, ending_chance=0.1):
        self.incarnation, self.random, self.ending_chance = incarnation, random, ending_chance
        self.steps_played = self.rows_made = self.chunks_made = 0
        self.in_episode = False

    def make(self, steps):
        marks = []
        for _ in range(steps):
            if not self.in_episode:
                marks.append(FIRST)
            self.in_episode = self.random.random() > self.ending_chance
            marks.append(MIDDLE if self.in_episode else self.random.choice([TERMINATED, TRUNCATED]))
        marks, count = np.array(marks, np.uint8), len(marks)
        names = (self.incarnation << 20) + self.rows_made + np.arange(count, dtype="<u4")
        actions = np.where(marks == FIRST, NO_ACTION, self.random.integers(5, size=count))
        self.rows_made += count
        self.steps_played += steps
        self.chunks_made += 1
        return Chunk(
            incarnation=self.incarnation,
            steps_played=self.steps_played,
            number=self.chunks_made - 1,
            weights_version=0,
            frames=names.view(np.uint8).reshape(count, 2, 2),
            actions=actions.astype(np.int16),
            rewards=self.random.normal(size=count).astype(np.float32),
            marks=marks,
            episodes=[],
        )


def frame_names(frames):
    return np.ascontiguousarray(frames).reshape(*frames.shape[:-2], 4).view("<u4")[..., 0]


class SyntheticActor:
    def __init__(self, plan, incarnation):
        self.maker = ChunkMaker(incarnation, np.random.default_rng(incarnation), 0.01)
        self.connection = Connection(plan.endpoints.chunks, Grant)
        self.until_step = 0

    def send_heartbeat(self):
        maker = self.maker
        self.connection.send(
            Heartbeat(incarnation=maker.incarnation, steps_played=maker.steps_played)
        )

    @property
    def credit(self):
        for received in self.connection.receive():
            self.until_step = received.message.until_step
        return self.until_step - self.maker.steps_played

    def tick(self):
        if (credit := self.credit) > 0:
            self.connection.send(self.maker.make(min(credit, CHUNK_STEPS)))


class SyntheticLearner:
    def __init__(self, plan):
        self.connection = Connection(plan.endpoints.batches, Batches)
        self.updates = 0
        self.request()

    def request(self):
        until = self.updates + 16
        self.connection.send(
            BatchRequest(
                incarnation=1, updates=self.updates, until_update=until, batches_per_message=8
            )
        )

    def tick(self):
        for received in self.connection.receive():
            self.updates += len(received.message.rows)
            self.request()
