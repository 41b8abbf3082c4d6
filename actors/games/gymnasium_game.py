"""Any Gymnasium environment with discrete actions, as the agent sees it."""

import math
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from PIL import Image

from actors.games import gymnasium_ids
from actors.games.banana import EPISODE_STEPS, SOLVED_SCORE, Banana
from actors.games.observations import reader_for
from actors.games.playable import Frame, Playable
from hotlap_core.errors import UserError
from hotlap_core.records import Episode

BANANA = "banana"
MOST_ACTIONS = 1024
USUAL_STEP_LIMIT = 27_000
"""For a game that has none. It is Atari's half hour."""
_EVALUATION_EPISODES = 10


class GymnasiumGame(Playable):
    """Atari's rewards are clipped to their sign for learning, and whole in the score."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012 (Gymnasium's own)
    evaluation_round = (None,) * _EVALUATION_EPISODES

    def __init__(self, source: str, step_limit: int | None = None, render_mode: str | None = None):
        self.name, self.render_mode = source.rpartition(":")[2], render_mode
        self._game: gymnasium.Env[Any, Any]
        self.solved_score: float | None
        if source == BANANA:
            self._game, self._atari = Banana(render_mode), False
            own_limit, self.solved_score = EPISODE_STEPS, SOLVED_SCORE
        else:
            self._game = gymnasium_ids.make(source, render_mode)
            self._atari, spec = gymnasium_ids.is_atari(source), gymnasium.spec(self.name)
            own_limit = spec.max_episode_steps or USUAL_STEP_LIMIT
            self.solved_score = spec.reward_threshold
        self.step_limit = step_limit or own_limit
        self.film_frames_per_second = (
            15 if self._atari else self._game.metadata.get("render_fps", 30)
        )
        actions = self._game.action_space
        if not isinstance(actions, spaces.Discrete) or actions.n > MOST_ACTIONS:
            raise UserError(
                f"{self.name}'s actions are {' '.join(str(actions).split())[:60]}, and DQN needs "
                f"one Discrete choice, of at most {MOST_ACTIONS:,}."
            )
        self.actions, self._first_action = int(actions.n), int(actions.start)
        self.action_names = (
            [name.lower() for name in self._game.get_wrapper_attr("get_action_meanings")()]
            if self._atari
            else [f"action {self._first_action + each}" for each in range(self.actions)]
        )
        self.action_space = spaces.Discrete(actions.n)  # type: ignore[assignment]
        self.observation_space, self._read = reader_for(self._game.observation_space, self.name)
        self._evaluated_last = False

    def _begin(self, seed: int | None, options: dict[str, Any] | None) -> tuple[Frame, Any]:
        self._steps, self._score = 0, 0.0
        observation, info = self._game.reset(seed=seed, options=options)
        return self._read(observation), info

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Frame, dict[str, Any]]:
        super().reset(seed=seed)
        # Or training would go on from the evaluation's seed, which is the same in every run.
        if self._evaluated_last and seed is None:
            seed = int(self.np_random.integers(2**31))
        self._evaluated_last = False
        return self._begin(seed, options)

    def begin_evaluation(
        self, track: str | None, opening: Sequence[int]
    ) -> tuple[Frame, list[int]]:
        self._evaluated_last = True
        return self._begin(int(np.random.default_rng(opening).integers(2**31)), None)[0], []

    def step(self, action: int) -> tuple[Frame, float, bool, bool, dict[str, Any]]:
        observation, paid, terminated, truncated, info = self._game.step(
            self._first_action + action
        )
        if not math.isfinite(reward := float(paid)):
            raise UserError(f"{self.name} gave a reward that is not finite.")
        self._steps += 1
        self._score += reward
        if self.camera:
            self.camera(self.render())
        if self._atari:
            reward = float(np.sign(reward))
        cut_off = not terminated and (truncated or self._steps >= self.step_limit)
        return self._read(observation), reward, bool(terminated), bool(cut_off), info

    def episode(self) -> Episode:
        return Episode(steps=self._steps, score=round(self._score, 6))

    def render(self) -> Any:
        try:
            picture = self._game.render()
        except (gymnasium.error.Error, ImportError, NotImplementedError) as error:
            raise UserError(
                f"{self.name} cannot be filmed: {str(error) or 'it draws nothing.'}"
            ) from None
        if not isinstance(picture, np.ndarray):
            raise UserError(f"{self.name} cannot be filmed: it draws no pictures.")
        if (
            picture.dtype != np.uint8
            or picture.shape[2:] not in ((), (3,), (4,))
            or picture.ndim < 2
        ):
            raise UserError(
                f"{self.name} cannot be filmed: its pictures are not bytes of RGB or grey."
            )
        return (
            picture
            if picture.shape[2:] == (3,)
            else np.array(Image.fromarray(picture).convert("RGB"))
        )

    def close(self) -> None:
        self._game.close()
