"""Epsilon-greedy play, cut into the rows of a chunk."""

from typing import Any

import numpy as np

from actors.games.racing import RacingEnv
from actors.policy import Policy
from hotlap_core.messages import FIRST, MIDDLE, NO_ACTION, TERMINATED, TRUNCATED
from hotlap_core.records import Episode


class Rollout:
    def __init__(self, environment: RacingEnv, policy: Policy, seed: list[int]) -> None:
        self._environment = environment
        self._policy = policy
        self._random = np.random.default_rng(seed)
        self._first_reset_seed: int | None = int(self._random.integers(2**31))
        self.between_episodes = True
        self.steps_played = 0

    def play(self, steps: int, epsilon: float, stop_at_ending: bool) -> dict[str, Any]:
        """The contents of a Chunk."""
        rows: list[tuple[Any, int, float, int]] = []
        episodes: list[Episode] = []
        for _ in range(steps):
            if self.between_episodes:
                frame, _ = self._environment.reset(seed=self._first_reset_seed)
                self._first_reset_seed = None
                self._policy.begin(frame)
                rows.append((frame, NO_ACTION, 0.0, FIRST))
            if self._random.random() < epsilon:
                action = int(self._random.integers(self._policy.architecture.actions))
            else:
                action = self._policy.act()
            frame, reward, terminated, truncated, info = self._environment.step(action)
            self._policy.observe(action, frame)
            mark = TERMINATED if terminated else TRUNCATED if truncated else MIDDLE
            rows.append((frame, action, reward, mark))
            self.steps_played += 1
            self.between_episodes = mark != MIDDLE
            if self.between_episodes:
                episodes.append(info["race"])
                if stop_at_ending:
                    break
        frames, actions, rewards, marks = zip(*rows, strict=True)
        return {
            "frames": np.stack(frames),
            "actions": np.array(actions, np.int16),
            "rewards": np.array(rewards, np.float32),
            "marks": np.array(marks, np.uint8),
            "episodes": episodes,
        }
