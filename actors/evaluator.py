"""Evaluation during training: one frozen policy races each training track, as the budget allows."""

from collections.abc import Iterator
from itertools import islice

from actors.games.racing import RacingEnv
from actors.policy import Policy
from actors.races import PICKING, race_steps
from hotlap_core.messages import CHUNK_STEPS, Evaluation, Weights
from hotlap_core.records import Episode
from hotlap_core.role import Plan


class Evaluator:
    def __init__(self, environment: RacingEnv, plan: Plan, incarnation: int) -> None:
        self._environment = environment
        self._share = plan.settings.evaluation_share
        self._policy = Policy(plan.architecture)
        self._incarnation = incarnation
        self._evaluation: Evaluation | None = None
        self._race: Iterator[Episode | None] | None = None
        self._first_env_steps: int | None = None
        self.steps_played = 0

    @property
    def racing(self) -> bool:
        return self._race is not None

    def can_afford_race(self, env_steps: int) -> bool:
        """Whether the share of all actors' steps would hold if the race ran to the step limit."""
        if self._first_env_steps is None:
            self._first_env_steps = env_steps
        steps = self.steps_played + self._environment.game.rules.step_limit
        return steps <= self._share * (env_steps - self._first_env_steps + steps)

    def begin_race(self, newest: Weights, env_steps: int) -> None:
        if not self._evaluation:
            self._policy.load(newest.arrays)
            self._evaluation = Evaluation(
                incarnation=self._incarnation, env_steps=env_steps, weights=newest, races=[]
            )
        track = self._environment.game.training_tracks[len(self._evaluation.races)]
        opening = (PICKING, self._evaluation.weights.version)
        self._race = race_steps(self._environment, self._policy, track, opening)

    def abandon_race(self) -> None:
        """It is run again later, since a lost emulator says nothing about the policy."""
        self._race = None

    def advance(self) -> Evaluation | None:
        """Races a little further. Returns the evaluation when its last race ends."""
        assert self._race is not None
        assert self._evaluation is not None
        for result in islice(self._race, CHUNK_STEPS):
            self.steps_played += 1
            if result:
                self._race = None
                self._evaluation.races.append(result)
        if len(self._evaluation.races) < len(self._environment.game.training_tracks):
            return None
        finished, self._evaluation = self._evaluation, None
        return finished
