"""What actors need of any game, beyond Gymnasium's reset and step."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
from numpy.typing import NDArray

from hotlap_core.records import Episode

Frame = NDArray[Any]
"""An observation in one of the forms that Architecture.frame_shape lists."""


class Playable(gymnasium.Env[Frame, int], ABC):
    step_limit: int
    action_names: list[str]
    evaluation_round: Sequence[str | None]
    """The track of each episode by which a policy is judged. Only races have tracks."""
    camera: Callable[[NDArray[Any]], None] | None = None
    """If set, it is given RGB pictures of the play."""
    film_frames_per_second: int

    @abstractmethod
    def begin_evaluation(
        self, track: str | None, opening: Sequence[int]
    ) -> tuple[Frame, list[int]]:
        """The first frame, and any actions to take before the policy's. `opening` seeds both."""

    @abstractmethod
    def episode(self) -> Episode:
        """The episode so far."""
