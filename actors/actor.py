"""The actor: plays as far as its credit goes, with the newest weights."""

import sys
import time

from actors.emulators.base import EmulatorLost
from actors.evaluator import Evaluator
from actors.exploration import epsilon
from actors.games.opening import open_environment
from actors.games.racing import RacingEnv
from actors.policy import Policy
from actors.rollout import Rollout
from hotlap_core.crash_loop import CrashLoop
from hotlap_core.messages import (
    CHUNK_STEPS,
    ActorStatus,
    Chunk,
    Grant,
    Heartbeat,
    Weights,
    WeightsWanted,
)
from hotlap_core.role import Plan, Role

_ASK_AGAIN_SECONDS = 10.0


class Actor(Role):
    def __init__(self, plan: Plan, index: int) -> None:
        super().__init__(f"actor-{index}", plan)
        self._emulator_faults = CrashLoop(f"{self.name}'s emulator")
        self._emulators_lost = 0
        self._environment = self._open_environment()
        self._policy = Policy(plan.architecture)
        resumed_at = plan.snapshot.counters.env_steps if plan.snapshot else 0
        seed = [plan.settings.seed, index, resumed_at]
        self._rollout = Rollout(self._environment, self._policy, seed)
        self._evaluator = None
        if index == 0 and plan.settings.evaluation_share:
            self._evaluator = Evaluator(self._environment, plan, self.incarnation)
        self._weights: Weights | None = None
        self._grant: Grant | None = None
        self._chunks_sent = 0
        self._epsilon = plan.settings.epsilon_start
        self._replay = self._link(plan.endpoints.chunks, Grant)
        self._learner = self._link(plan.endpoints.weights, Weights)
        self._ask_for_weights()

    def _open_environment(self) -> RacingEnv:
        while True:
            try:
                return open_environment(self.plan.settings)
            except EmulatorLost as error:
                self._note_loss(error)

    def _note_loss(self, error: EmulatorLost) -> None:
        print(f"{self.name} replaces its emulator. {error}", file=sys.stderr, flush=True)
        self._emulator_faults.note(error)
        self._emulators_lost += 1

    def _ask_for_weights(self) -> None:
        held = (self._weights.incarnation, self._weights.version) if self._weights else None
        self._learner.send(WeightsWanted(incarnation=self.incarnation, held=held))
        self._asked_at = time.monotonic()

    def _read_messages(self) -> None:
        for letter in self._replay.receive():
            assert isinstance(letter.message, Grant)
            self._grant = letter.message
        if letters := list(self._learner.receive()):
            assert isinstance(letters[-1].message, Weights)
            first, self._weights = self._weights is None, letters[-1].message
            self._policy.load(self._weights.arrays)
            self._ask_for_weights()
            if first:
                self.beat()
        elif time.monotonic() - self._asked_at > _ASK_AGAIN_SECONDS:
            self._ask_for_weights()  # the learner that held the request may be gone

    def _work(self) -> bool:
        self._read_messages()
        if not (self._weights and self._grant):
            return False
        try:
            worked = self._play(self._weights, self._grant)
        except EmulatorLost as error:
            self._note_loss(error)
            self._rollout.truncate()
            if self._evaluator:
                self._evaluator.abandon_race()
            worked = True
        if rows := self._rollout.take_chunk():
            chunk = Chunk(
                incarnation=self.incarnation,
                steps_played=self._rollout.steps_played,
                number=self._chunks_sent,
                weights_version=self._weights.version,
                **rows,
            )
            self._replay.send(chunk)
            self._chunks_sent += 1
        return worked

    def _play(self, weights: Weights, grant: Grant) -> bool:
        rollout, evaluator = self._rollout, self._evaluator
        if evaluator and evaluator.racing:
            if evaluation := evaluator.advance():
                self._reports.send(evaluation)
            return True
        credit = grant.until_step - rollout.steps_played
        if credit <= 0:
            return False
        race_is_due = evaluator is not None and evaluator.can_afford_race(grant.env_steps)
        if evaluator and race_is_due and rollout.between_episodes:
            evaluator.begin_race(weights, grant.env_steps)
            return True
        self._epsilon = epsilon(
            self.plan.settings, grant.env_steps, weights.version, grant.rank, grant.actors
        )
        rollout.play(min(credit, CHUNK_STEPS), self._epsilon, stop_at_ending=race_is_due)
        return True

    def _report(self, busy_share: float) -> None:
        if self._weights:  # until then, credit would only be kept from actors that can play
            played = self._rollout.steps_played
            self._replay.send(Heartbeat(incarnation=self.incarnation, steps_played=played))
        status = ActorStatus(
            incarnation=self.incarnation,
            name=self.name,
            busy_share=busy_share,
            epsilon=self._epsilon,
            emulators_lost=self._emulators_lost,
        )
        self._reports.send(status)

    def close(self) -> None:
        super().close()
        self._environment.close()
