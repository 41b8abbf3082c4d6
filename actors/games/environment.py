"""What actors need of any game, beyond Gymnasium's reset and step."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from hotlap_core.errors import UserError
from hotlap_core.records import Episode, RaceMap

Frame = NDArray[Any]
"""An observation in one of the forms that Architecture.frame_shape lists."""
Observation = Any
"""A Frame, or a dict of a "picture" and the "vector" that comes with it."""
Mask = NDArray[np.bool_]
"""Whether each action is allowed."""
_LARGEST_REWARD = float(np.finfo(np.float32).max)


class MaskedFrame(np.ndarray[Any, Any]):
    """A frame that brings its mask, so that whoever hands it to a policy cannot forget the mask."""

    action_mask: Mask


def split_observation(observation: Observation) -> tuple[Frame, Frame | None]:
    if isinstance(observation, dict):
        return observation["picture"], observation["vector"]
    return observation, None


def brief(value: object) -> str:
    """On one short line, for a message."""
    text = " ".join(repr(value).split())
    return text if len(text) <= 60 else f"{text[:57]}..."


def checked_reward(paid: Any, game: str) -> float:
    """One number that the replay can store. An array of one value counts as that value.

    Every game's step calls it, or the replay service would drop the chunk and go on without it.
    """
    try:
        reward = float(paid if isinstance(paid, float) else np.asarray(paid).item())
    except (TypeError, ValueError, OverflowError):
        raise UserError(f"{game} gave the reward {brief(paid)}, which is not one number.") from None
    if not abs(reward) <= _LARGEST_REWARD:
        raise UserError(
            f"{game} gave a reward of {reward:g}, which is not finite as a float32. "
            "Keep rewards near 1."
        )
    return reward


class Environment(gymnasium.Env[Observation, int], ABC):
    step_limit: int
    may_never_end = False
    """Whether the limit is only the one that Hotlap gives to a game that has none."""
    frames_per_step = 1
    action_names: list[str]
    evaluation_round: Sequence[str | None]
    """The track of each episode by which a policy is judged. Only races have tracks."""
    on_picture: Callable[[NDArray[Any]], None] | None = None
    """If set, it is given RGB pictures of the play."""
    video_frames_per_second: int
    action_mask: Mask | None = None
    """The actions that are allowed now, for a game whose masks are obeyed."""

    @property
    def is_near_trouble(self) -> bool:
        """Whether training episodes keep failing just ahead. Only a race can tell."""
        return False

    def random_action(self, random: np.random.Generator) -> int:
        if self.action_mask is None:
            return int(random.integers(len(self.action_names)))
        return int(random.choice(np.flatnonzero(self.action_mask)))

    @abstractmethod
    def begin_evaluation(
        self, track: str | None, seeds: Sequence[int]
    ) -> tuple[Observation, list[int]]:
        """The first frame, and any actions to take before the policy's. `seeds` fix both.

        A race may have none, and then has no random opening.
        """

    @abstractmethod
    def episode(self) -> Episode:
        """The episode so far."""

    def race_map(self) -> RaceMap | None:
        """The episode so far, for a game that has a track to draw."""
        return None
