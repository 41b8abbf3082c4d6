"""Any Gymnasium environment with discrete actions, as the agent sees it."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from PIL import Image

from actors.games.banana import EPISODE_STEPS, SOLVED_SCORE, Banana
from actors.games.environment import (
    Environment,
    MaskedFrame,
    Observation,
    checked_reward,
    split_observation,
)
from actors.games.global_generators import seed_global_generators
from actors.games.gymnasium import ids
from actors.games.gymnasium.actions import Actions
from actors.games.gymnasium.observations import ReadAs, reader_for
from actors.games.gymnasium.relative_files import refuse_missing_files
from hotlap_core.config.parsing import keyword_arguments
from hotlap_core.config.settings import Ranges
from hotlap_core.errors import UserError
from hotlap_core.processes.user_folders import enter_user_folders
from hotlap_core.records import Episode

BANANA = "banana"
USUAL_STEP_LIMIT = 27_000
"""For a game that has none. It is Atari's half hour."""
_EVALUATION_EPISODES = 10
_MASK_NAMES = "action_mask", "action_masks"


class GymnasiumGame(Environment):
    """Atari's rewards are clipped to their sign for learning, and whole in the score."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012 (Gymnasium's own)
    evaluation_round = (None,) * _EVALUATION_EPISODES

    def __init__(
        self,
        source: str,
        step_limit: int | None = None,
        render_mode: str | None = None,
        observations: ReadAs = None,
        observation_ranges: Ranges | None = None,
        action_masks: bool | None = None,
        game_files: list[str] | None = None,
        game_arg: list[str] | None = None,
    ) -> None:
        self.name, self.render_mode = source.rpartition(":")[2], render_mode
        self._game: gymnasium.Env[Any, Any]
        self.solved_score: float | None
        own_limit: int | None
        if source == BANANA:
            if game_arg:
                raise UserError("banana takes no arguments. Drop --game-arg.")
            self._game, self._atari = Banana(render_mode), False
            own_limit, self.solved_score = EPISODE_STEPS, SOLVED_SCORE
        else:
            enter_user_folders()
            refuse_missing_files(self.name, game_files or [])
            self._game = ids.make(source, render_mode, keyword_arguments(game_arg or []))
            self._atari, spec = ids.is_atari(source), gymnasium.spec(self.name)
            own_limit = spec.max_episode_steps
            self.solved_score = spec.reward_threshold
        self.step_limit = step_limit or own_limit or USUAL_STEP_LIMIT
        self.is_known = source == BANANA or self._atari
        """Whether Hotlap knows the game well enough not to try it out."""
        self.may_never_end = not (step_limit or own_limit or self.is_known)
        self.video_frames_per_second = (
            15 if self._atari else self._game.metadata.get("render_fps") or 30
        )
        self._actions = Actions(self._game.action_space, self.name)
        self.actions, self.action_names = self._actions.count, self._actions.names
        if self._atari:
            meanings = self._game.get_wrapper_attr("get_action_meanings")()
            self.action_names = [name.lower() for name in meanings]
        self.action_space = spaces.Discrete(self.actions)  # type: ignore[assignment]
        self.declared_space = self._game.observation_space
        self.reader = reader_for(self.declared_space, self.name, observations, observation_ranges)
        self.observation_space = self.reader.space
        self._obeys_masks, self.has_given_mask = action_masks, False
        self._evaluated_last = False

    def _given_mask(self, info: Any) -> Any:
        """Where Gymnasium, RLlib and PettingZoo, or Stable-Baselines3 would look for it."""
        for holder, key in itertools.product((info, self.observation), _MASK_NAMES):
            if isinstance(holder, Mapping) and key in holder:
                return holder[key]
        if not self._game.has_wrapper_attr("action_masks"):
            return None
        found = self._game.get_wrapper_attr("action_masks")
        return found() if callable(found) else found

    def _see(self, observation: Any, info: Any) -> Observation:
        self.observation = observation
        frame = self.reader.read(observation)
        if not self._obeys_masks:
            return frame
        masked, mask = split_observation(frame)[0].view(MaskedFrame), self._given_mask(info)
        masked.action_mask = self.action_mask = self._actions.allowed(mask)
        self.has_given_mask |= mask is not None
        return frame | {"picture": masked} if isinstance(frame, dict) else masked

    def _begin(self, seed: int | None, options: dict[str, Any] | None) -> tuple[Observation, Any]:
        self._steps, self._score = 0, 0.0
        if seed is not None:  # a game may draw from its spaces
            self._game.action_space.seed(seed)
            self.declared_space.seed(seed)
        match self._game.reset(seed=seed, options=options):
            case (observation, info):
                return self._see(observation, info), info
        raise UserError(f"{self.name}'s reset must return (observation, info), as in Gymnasium.")

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        # Or training would go on from the evaluation's seed, which is the same in every run.
        if self._evaluated_last and seed is None:
            seed = int(self.np_random.integers(2**31))
            seed_global_generators(seed)
        self._evaluated_last = False
        return self._begin(seed, options)

    def begin_evaluation(
        self, track: str | None, seeds: Sequence[int]
    ) -> tuple[Observation, list[int]]:
        self._evaluated_last = True
        seed_global_generators(seed := int(np.random.default_rng(seeds).integers(2**31)))
        return self._begin(seed, None)[0], []

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        outcome = self._game.step(self._actions.for_game(action))
        observation, paid, terminated, truncated, info = outcome
        reward = checked_reward(paid, self.name)
        self._steps += 1
        self._score += reward
        if self.on_picture:
            self.on_picture(self.render())
        if self._atari:
            reward = float(np.sign(reward))
        cut_off = not terminated and (truncated or self._steps >= self.step_limit)
        return self._see(observation, info), reward, bool(terminated), bool(cut_off), info

    def episode(self) -> Episode:
        return Episode(steps=self._steps, score=round(self._score, 6))

    def render(self) -> Any:
        try:
            picture = self._game.render()
        except Exception as error:  # the game's own code, which training does not need
            raise UserError(
                f"{self.name} cannot be recorded: {str(error) or 'it draws nothing.'}"
            ) from None
        if not isinstance(picture, np.ndarray):
            raise UserError(f"{self.name} cannot be recorded: it draws no pictures.")
        if (
            picture.dtype != np.uint8
            or picture.shape[2:] not in ((), (3,), (4,))
            or picture.ndim < 2
        ):
            raise UserError(
                f"{self.name} cannot be recorded: its pictures are not bytes of RGB or grey."
            )
        return (
            picture
            if picture.shape[2:] == (3,)
            else np.array(Image.fromarray(picture).convert("RGB"))
        )

    def close(self) -> None:
        self._game.close()
