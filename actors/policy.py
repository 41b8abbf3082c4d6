"""A Q network with the memory that turns single frames into its state."""

from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from hotlap_core.messages import NO_ACTION
from hotlap_core.networks import QNetwork
from hotlap_core.records import Architecture
from hotlap_core.weight_files import read_weights


class Policy:
    """Call `begin` with an episode's first frame, then `act` and `observe` in turn."""

    def __init__(self, architecture: Architecture) -> None:
        with torch.random.fork_rng(devices=[]):
            self.network = QNetwork(architecture).requires_grad_(False)
        shape = (1, architecture.stacked_frames, *architecture.frame_shape)
        self._frames = np.zeros(shape, np.uint8)
        self._last_action = np.zeros(1, np.int64)

    @classmethod
    def from_file(cls, path: Path) -> Self:
        architecture, arrays = read_weights(path)
        policy = cls(architecture)
        policy.network.load_arrays(arrays)
        return policy

    def begin(self, frame: NDArray[Any]) -> None:
        self._frames[:] = frame
        self._last_action[0] = NO_ACTION

    def observe(self, action: int, frame: NDArray[Any]) -> None:
        """Takes the action that was really played, and the frame that it led to."""
        self._frames[0, :-1] = self._frames[0, 1:]
        self._frames[0, -1] = frame
        self._last_action[0] = action

    @torch.inference_mode()
    def act(self) -> int:
        """The greedy action."""
        pixels = self.network.pixels(torch.from_numpy(self._frames))
        return int(self.network.advantages(pixels, torch.from_numpy(self._last_action)).argmax())
