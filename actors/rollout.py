"""Epsilon-greedy play, cut into the rows of a chunk."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from actors.exploration import Scouting
from actors.games.environment import Environment, Mask, split_observation
from actors.games.global_generators import seed_global_generators
from actors.policy import Policy
from hotlap_core.records import Episode
from hotlap_core.transport.messages import FIRST, MIDDLE, NO_ACTION, TERMINATED, TRUNCATED

_TROUBLE_SHARE = 0.15
"""Of the steps just before a place of repeated failure, those that begin a held random action."""

Row = tuple[Any, Mask | None, int, float, int]


def mark_of(terminated: bool, truncated: bool) -> int:
    return TERMINATED if terminated else TRUNCATED if truncated else MIDDLE


def as_columns(rows: Sequence[Row]) -> dict[str, Any]:
    observations, masks, actions, rewards, marks = zip(*rows, strict=True)
    frames, vectors = zip(*map(split_observation, observations), strict=True)
    return {
        "frames": np.array(frames),
        "vectors": None if vectors[0] is None else np.array(vectors),
        "actions": np.array(actions, np.int16),
        "rewards": np.array(rewards, np.float32),
        "marks": np.array(marks, np.uint8),
        "masks": None if masks[0] is None else np.packbits(masks, axis=1),
    }


class Rollout:
    def __init__(
        self, environment: Environment, policy: Policy, seed: list[int], scout_hold_steps: int = 0
    ) -> None:
        self._environment = environment
        self._policy = policy
        self._scouting = Scouting(scout_hold_steps)
        self._held_action = self._steps_to_hold = 0
        self.reseed(seed)
        self._rows: list[Row] = []
        self._episodes: list[Episode] = []
        self.between_episodes = True
        self.steps_played = 0

    def reseed(self, seed: list[int]) -> None:
        self._random = np.random.default_rng(seed)
        self._first_reset_seed: int | None = int(self._random.integers(2**31))

    def _tries_something_new(self) -> bool:
        is_due = self._scouting.is_allowed and self._environment.is_near_trouble
        return is_due and self._random.random() < _TROUBLE_SHARE

    def _choose(self, epsilon: float) -> int:
        if not (self._scouting.is_on or self._steps_to_hold or self._tries_something_new()):
            if self._random.random() < epsilon:
                return self._environment.random_action(self._random)
            return self._policy.act(self._random)
        mask = self._environment.action_mask
        if not self._steps_to_hold or not (mask is None or mask[self._held_action]):
            self._held_action = self._environment.random_action(self._random)
            self._steps_to_hold = self._scouting.hold_steps(self._random)
        self._steps_to_hold -= 1
        return self._held_action

    def play(self, steps: int, epsilon: float, stop_after_episode: bool) -> None:
        environment = self._environment
        for _ in range(steps):
            if self.between_episodes:
                if self._first_reset_seed is not None:
                    seed_global_generators(self._first_reset_seed)
                frame, _ = environment.reset(seed=self._first_reset_seed)
                self._first_reset_seed = None
                self._policy.begin(frame)
                self._rows.append((frame, environment.action_mask, NO_ACTION, 0.0, FIRST))
                self._steps_to_hold = 0
            action = self._choose(epsilon)
            frame, reward, terminated, truncated, _ = environment.step(action)
            self._policy.observe(action, frame)
            mark = mark_of(terminated, truncated)
            self._rows.append((frame, environment.action_mask, action, float(reward), mark))
            self.steps_played += 1
            self.between_episodes = mark != MIDDLE
            if self.between_episodes:
                self._episodes.append(episode := environment.episode())
                self._scouting.end_episode(episode.score)
                if stop_after_episode:
                    break

    def truncate(self) -> None:
        """Ends the episode at its last real step, because the emulator was lost."""
        if not self.between_episodes:
            self._episodes.append(self._environment.episode())
            # If that step has been sent already, the replay treats what follows it as a gap.
            if self._rows:
                self._rows[-1] = (*self._rows[-1][:4], TRUNCATED)
        self.between_episodes = True

    def take_chunk(self) -> dict[str, Any] | None:
        """What has been played since the last call, as the contents of a Chunk."""
        if not self._rows:
            return None
        chunk = as_columns(self._rows) | {"episodes": self._episodes}
        self._rows, self._episodes = [], []
        return chunk
