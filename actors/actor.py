"""The actor: plays as far as its credit goes, with the newest weights."""

import logging
import sys
import zlib
from typing import Any

from actors.emulators.base import EmulatorLost
from actors.evaluator import Evaluator
from actors.exploration import epsilon
from actors.games.environment import Environment
from actors.games.registry import open_environment
from actors.policy import Policy
from actors.rollout import Rollout
from hotlap_core.processes.crash_loop import PROGRESS_STEPS, CrashLoop
from hotlap_core.records import Counters
from hotlap_core.transport.broadcast import Subscription
from hotlap_core.transport.connections import Connection
from hotlap_core.transport.messages import (
    CHUNK_STEPS,
    ActorStatus,
    Chunk,
    Grant,
    Heartbeat,
    Weights,
)
from hotlap_core.transport.role import Plan, Role

CHUNK_LOG = logging.getLogger("hotlap.chunks")


class Actor(Role):
    def __init__(self, plan: Plan, name: str) -> None:
        super().__init__(name, plan, plan.endpoints.reports)
        self._emulator_faults = CrashLoop(f"{name}'s emulator")
        self._emulators_lost = self._steps_at_loss = self._steps_at_evaluation = 0
        self._environment = self._open_environment()
        self._policy = Policy(plan.architecture)
        seed, hold = [plan.settings.seed], plan.settings.scout_hold_steps
        self._rollout = Rollout(self._environment, self._policy, seed, hold)
        self._evaluator = None
        if name == "actor-0" and plan.settings.evaluation_share:
            self._evaluator = Evaluator(self._environment, plan, self.incarnation)
        self._grant: Grant | None = None
        self._chunks_sent = 0
        saved = plan.state.counters if plan.state else Counters()
        self._epsilon = self._epsilon_at(saved.env_steps, saved.updates, saved.episodes)
        self._replay = self._own(Connection(plan.endpoints.chunks, Grant))
        self._subscription = Subscription(plan.endpoints.weights, plan.architecture)
        self._own(self._subscription.connection)

    def _open_environment(self) -> Environment:
        while True:
            try:
                return open_environment(self.plan.settings)
            except EmulatorLost as error:
                self._note_loss(error)

    def _note_loss(self, error: EmulatorLost) -> None:
        print(f"{self.name} replaces its emulator. {error}", file=sys.stderr, flush=True)
        self._emulator_faults.note_fault(error)
        self._emulators_lost += 1

    def _epsilon_at(
        self, steps: int, updates: int, episodes: int, rank: int = 0, actors: int = 1
    ) -> float:
        counts = {"steps": steps, "updates": updates, "episodes": episodes}
        settings = self.plan.settings
        return epsilon(settings, counts[settings.epsilon_decay_unit], rank, actors)

    def _read_messages(self) -> None:
        for received in self._replay.receive():
            assert isinstance(received.message, Grant)
            if not self._grant:
                # By name and step, so that no neighbour or successor repeats these random actions.
                name = zlib.crc32(self.name.encode())
                self._rollout.reseed([self.plan.settings.seed, name, received.message.env_steps])
            self._grant = received.message
        first = self._subscription.weights is None
        if weights := self._subscription.poll():
            self._policy.load(weights.arrays)
            if first:
                self.send_heartbeat()

    def _work(self) -> bool:
        self._read_messages()
        weights = self._subscription.weights
        if not (weights and self._grant):
            return False
        try:
            worked = self._play(weights, self._grant)
        except EmulatorLost as error:
            if self._rollout.steps_played - self._steps_at_loss >= PROGRESS_STEPS:
                self._emulator_faults.note_progress()
            self._steps_at_loss = self._rollout.steps_played
            self._note_loss(error)
            self._rollout.truncate()
            if self._evaluator:
                self._evaluator.abandon_episode()
            worked = True
        if rows := self._rollout.take_chunk():
            self._send_chunk(rows, weights.version)
        return worked

    def _send_chunk(self, rows: dict[str, Any], weights_version: int) -> None:
        chunk = Chunk(
            incarnation=self.incarnation,
            steps_played=self._rollout.steps_played,
            number=self._chunks_sent,
            weights_version=weights_version,
            **rows,
        )
        if CHUNK_LOG.isEnabledFor(logging.DEBUG):
            facts = chunk.incarnation, chunk.number, chunk.steps_played, len(chunk.frames)
            CHUNK_LOG.debug("%s %d %d %d %d %08x", self.name, *facts, zlib.crc32(chunk.frames.data))
        self._replay.send(chunk)
        self._chunks_sent += 1

    def _play(self, weights: Weights, grant: Grant) -> bool:
        rollout, evaluator = self._rollout, self._evaluator
        if evaluator and evaluator.playing:
            if evaluation := evaluator.advance():
                self._supervisor.send(evaluation)
            return True
        credit = grant.until_step - rollout.steps_played
        if credit <= 0:
            return False
        episode_is_due = evaluator is not None and evaluator.can_afford_episode(grant.env_steps)
        # Among many actors the budget never runs out, and credit that is held must still be spent.
        played_since = rollout.steps_played > self._steps_at_evaluation
        if evaluator and episode_is_due and rollout.between_episodes and played_since:
            self._steps_at_evaluation = rollout.steps_played
            evaluator.begin_episode(weights, grant.env_steps)
            return True
        counts = grant.env_steps, weights.version, grant.episodes
        self._epsilon = self._epsilon_at(*counts, grant.rank, grant.actors)
        rollout.play(min(credit, CHUNK_STEPS), self._epsilon, stop_after_episode=episode_is_due)
        return True

    def _report(self, **common: Any) -> None:
        played = self._rollout.steps_played
        # Without weights, credit would only be kept from actors that can play.
        if self._subscription.weights:
            self._replay.send(Heartbeat(incarnation=self.incarnation, steps_played=played))
        status = ActorStatus(
            **common,
            steps_played=played,
            epsilon=self._epsilon,
            emulators_lost=self._emulators_lost,
        )
        self._supervisor.send(status)

    def close(self) -> None:
        super().close()
        self._environment.close()
