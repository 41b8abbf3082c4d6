"""The greedy policy, with the memory that turns single frames into its state."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from actors.games.environment import Observation, split_observation
from actors.numpy_network import NumpyBackend
from hotlap_core.errors import UserError
from hotlap_core.model.architecture import Architecture
from hotlap_core.model.network import Network
from hotlap_core.transport.messages import NO_ACTION

Arrays = Mapping[str, NDArray[Any]]
Memory = tuple[NDArray[np.float32], NDArray[np.float32], int]


class Policy:
    """Call `begin` with an episode's first frame, then `act` and `observe` in turn."""

    def __init__(self, architecture: Architecture, arrays: Arrays | None = None) -> None:
        self.architecture, self._network = architecture, Network(architecture)
        self._backend = NumpyBackend(self._network)
        self._state = np.zeros(self._network.input_shape, np.float32)
        self._vector = np.zeros(architecture.vector_size, np.float32)
        self._last_action = NO_ACTION
        self.action_mask: NDArray[Any] | None = None
        if arrays is not None:
            self.load(arrays)

    def load(self, arrays: Arrays) -> None:
        """Takes weights as the learner sends them."""
        self._backend.load(arrays)

    def begin(self, frame: Observation, action_mask: NDArray[Any] | None = None) -> None:
        self.observe(None, frame, action_mask)

    def observe(
        self, action: int | None, frame: Observation, action_mask: NDArray[Any] | None = None
    ) -> None:
        """Takes the action that was really played, and the frame and mask that it led to.

        A frame from one of Hotlap's environments brings its own mask.
        """
        frame, vector = split_observation(frame)
        if self.architecture.vector_size:
            if vector is None:
                raise UserError("This policy reads a dict of a 'picture' and a 'vector'.")
            self._vector = self._network.rescaled(self._backend, np.array(vector, np.float32))
        if action_mask is None and self.architecture.action_masks:
            action_mask = getattr(frame, "action_mask", None)
        self.action_mask, self._last_action = action_mask, NO_ACTION if action is None else action
        if self.architecture.sees_pictures:
            self._stack(frame, first=action is None)
        else:
            self._state[:] = frame
            self._state = self._network.rescaled(self._backend, self._state)

    def _stack(self, frame: NDArray[Any], first: bool) -> None:
        rows, columns, _ = self._state.shape
        planes = frame.reshape(-1, *frame.shape[-2:]).transpose(1, 2, 0)[:rows, :columns]
        (rows, columns, count), flat = planes.shape, self._state.reshape(-1)
        if first:
            self._state[:rows, :columns] = np.tile(planes, self.architecture.stacked_frames)
            return
        # Frames are interleaved, so one shift of the flat array ages them all.
        flat[:-count] = flat[count:]
        self._state[:rows, :columns, -count:] = planes
        self._state[rows:] = self._state[:, columns:] = 0  # the padding

    def memory(self) -> Memory:
        """What it has observed, for `recall` to return to."""
        return self._state.copy(), self._vector, self._last_action

    def recall(self, memory: Memory) -> None:
        state, self._vector, self._last_action = memory
        self._state = state.copy()

    def seen_frames(self) -> list[NDArray[np.uint8]]:
        """The pictures in its state, oldest first, each as (rows, columns, planes)."""
        if not self.architecture.sees_pictures:
            return []
        return np.split(self._state.astype(np.uint8), self.architecture.stacked_frames, axis=2)

    def _features(self, noise: Generator | None) -> Any:
        self._backend.random = noise
        return self._network.features(self._backend, self._state, self._last_action, self._vector)

    def q_values(self, noise: Generator | None = None) -> NDArray[np.float32]:
        """Noisy layers draw from `noise`. Without it they use their mean weights."""
        outputs = self._network.outputs(self._backend, self._features(noise))
        return np.asarray(self._network.q_values(self._backend, outputs))

    def act(self, noise: Generator | None = None) -> int:
        if self.action_mask is None and self.architecture.action_masks:
            raise UserError(
                "This policy learnt with action masks, and this frame has none. Take frames from "
                "hotlap.make_environment, or pass action_mask= to begin and observe."
            )
        preferences = self._network.preferences(self._backend, self._features(noise))
        if self.action_mask is not None:
            preferences = np.where(self.action_mask, preferences, -np.inf)
        return int(preferences.argmax())
