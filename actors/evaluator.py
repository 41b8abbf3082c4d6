"""Evaluation during training: one frozen policy plays a round of episodes, as the budget allows."""

from collections.abc import Iterator
from itertools import islice

from actors.games.environment import Environment
from actors.greedy import SELECTION_SEEDS, greedy_steps
from actors.policy import Policy
from hotlap_core.records import Episode
from hotlap_core.transport.messages import CHUNK_STEPS, Evaluation, Weights
from hotlap_core.transport.role import Plan


class Evaluator:
    def __init__(self, environment: Environment, plan: Plan, incarnation: int) -> None:
        self._environment = environment
        self._share = plan.settings.evaluation_share
        self._policy = Policy(plan.architecture)
        self._incarnation = incarnation
        self._evaluation: Evaluation | None = None
        self._episode: Iterator[Episode | None] | None = None
        self._first_env_steps: int | None = None
        self.steps_played = 0

    @property
    def playing(self) -> bool:
        return self._episode is not None

    def can_afford_episode(self, env_steps: int) -> bool:
        """Whether the share of all actors' steps would hold if it ran to the step limit."""
        if self._first_env_steps is None:
            self._first_env_steps = env_steps
        steps = self.steps_played + self._environment.step_limit
        return steps <= self._share * (env_steps - self._first_env_steps + steps)

    def begin_episode(self, newest: Weights, env_steps: int) -> None:
        if not self._evaluation:
            self._policy.load(newest.arrays)
            self._evaluation = Evaluation(
                incarnation=self._incarnation, env_steps=env_steps, weights=newest, episodes=[]
            )
        number = len(self._evaluation.episodes)
        track = self._environment.evaluation_round[number]
        seeds = (SELECTION_SEEDS, self._evaluation.weights.version, number)
        self._episode = greedy_steps(self._environment, self._policy, track, seeds)

    def abandon_episode(self) -> None:
        """It is played again later, since a lost emulator says nothing about the policy."""
        self._episode = None

    def advance(self) -> Evaluation | None:
        """Plays a little further. Returns the evaluation when its last episode ends."""
        assert self._episode is not None
        assert self._evaluation is not None
        for result in islice(self._episode, CHUNK_STEPS):
            self.steps_played += 1
            if result:
                self._episode = None
                self._evaluation.episodes.append(result)
        if len(self._evaluation.episodes) < len(self._environment.evaluation_round):
            return None
        finished, self._evaluation = self._evaluation, None
        return finished
