"""The greedy policy, in NumPy, with the memory that turns single frames into its state.

For one state between two emulator steps, torch spends far longer dispatching than computing. This
takes a fraction of the time, and an actor that never loads torch starts sooner and stays small.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from hotlap_core.layouts import LAYOUTS, Convolution, map_shapes
from hotlap_core.records import Architecture
from hotlap_core.weight_files import read_weights

Floats = NDArray[np.float32]


class _Windows:
    """A convolution's input, and a view of it as one window for each place in the output."""

    def __init__(self, shape: tuple[int, int, int], layer: Convolution) -> None:
        (rows, columns, channels), edge = shape, layer.padding
        padded = np.zeros((rows + 2 * edge, columns + 2 * edge, channels), np.float32)
        self.input = padded[edge : edge + rows, edge : edge + columns]
        windows = sliding_window_view(padded, (layer.kernel, layer.kernel, channels))
        self._windows = windows[:: layer.stride, :: layer.stride]
        self._matrix_shape = (-1, layer.kernel**2 * channels)

    def matrix(self) -> Floats:
        return self._windows.reshape(self._matrix_shape)


class Policy:
    """Call `begin` with an episode's first frame, then `act` and `observe` in turn."""

    def __init__(self, architecture: Architecture) -> None:
        self.architecture = architecture
        self._layout = layout = LAYOUTS[architecture.network]
        self._windows = list(map(_Windows, map_shapes(architecture), layout.convolutions))
        self._frames = self._windows[0].input
        self._last_action = np.zeros(architecture.actions, np.float32)
        self._convolutions: list[tuple[Floats, Floats]] = []
        self._advantage: list[tuple[Floats, Floats]] = []

    @classmethod
    def from_file(cls, path: Path) -> Self:
        architecture, arrays = read_weights(path)
        policy = cls(architecture)
        policy.load(arrays)
        return policy

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Takes weights as the learner sends them. The value stream cannot change the choice."""
        self._convolutions = []
        for index in range(len(self._windows)):
            kernels = arrays[f"convolutions.{index}.weight"]
            matrix = kernels.transpose(2, 3, 1, 0).reshape(-1, len(kernels))
            scale = np.float32(1 if index else 1 / 255)
            self._convolutions.append((matrix * scale, arrays[f"convolutions.{index}.bias"]))
        hidden = (f"hidden.{index}" for index in range(len(self._layout.advantage_units)))
        self._advantage = [
            (arrays[f"advantage.{name}.weight"], arrays[f"advantage.{name}.bias"])
            for name in (*hidden, "output")
        ]

    def begin(self, frame: NDArray[Any]) -> None:
        rows, columns, _ = self._frames.shape
        self._frames[:] = frame[:rows, :columns, None]
        self._last_action[:] = 0

    def observe(self, action: int, frame: NDArray[Any]) -> None:
        """Takes the action that was really played, and the frame that it led to."""
        rows, columns, _ = self._frames.shape
        # Frames are interleaved, so a shift of the flat array by one ages them all.
        flat = self._frames.reshape(-1)
        flat[:-1] = flat[1:]
        self._frames[..., -1] = frame[:rows, :columns]
        self._last_action[:] = 0
        self._last_action[action] = 1

    def advantages(self) -> Floats:
        """The Q values, less a number that is the same for every action."""
        for index, (matrix, bias) in enumerate(self._convolutions):
            features: Floats = np.maximum(self._windows[index].matrix() @ matrix + bias, 0)
            if index + 1 < len(self._windows):
                next_input = self._windows[index + 1].input
                next_input[:] = features.reshape(next_input.shape)
        features = np.concatenate([features.reshape(-1), self._last_action])
        *hidden, (output, output_bias) = self._advantage
        for matrix, bias in hidden:
            features = np.maximum(matrix @ features + bias, 0)
        return output @ features + output_bias

    def act(self) -> int:
        return int(self.advantages().argmax())
