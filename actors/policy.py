"""The greedy policy, in NumPy, with the memory that turns single frames into its state.

For one state between two emulator steps, torch spends far longer dispatching than computing. This
takes a fraction of the time, and an actor that never loads torch starts sooner and stays small.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from numpy.typing import NDArray

from hotlap_core.errors import UserError
from hotlap_core.layouts import (
    Convolution,
    dense_layers,
    layout_of,
    map_shapes,
    picture_padding,
    rescaling,
    stream_widths,
    support,
)
from hotlap_core.records import Architecture

Floats = NDArray[np.float32]
Arrays = Mapping[str, NDArray[Any]]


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


class _PictureState:
    """The last few frames, and the convolutions over them."""

    def __init__(self, architecture: Architecture) -> None:
        convolutions = layout_of(architecture).convolutions
        self._windows = list(map(_Windows, map_shapes(architecture), convolutions))
        self._frames = self._windows[0].input
        self._padding = picture_padding(architecture)
        self._stacked_frames = architecture.stacked_frames
        self._convolutions: list[tuple[Floats, Floats]] = []

    def load(self, arrays: Arrays) -> None:
        self._convolutions = []
        for index in range(len(self._windows)):
            kernels = arrays[f"convolutions.{index}.weight"]
            matrix = kernels.transpose(2, 3, 1, 0).reshape(-1, len(kernels))
            scale = np.float32(1 if index else 1 / 255)
            self._convolutions.append((matrix * scale, arrays[f"convolutions.{index}.bias"]))

    def see(self, frame: NDArray[Any], first: bool) -> None:
        rows, columns, _ = self._frames.shape
        planes = frame.reshape(-1, *frame.shape[-2:]).transpose(1, 2, 0)[:rows, :columns]
        if self._padding:
            planes = np.pad(planes, ((0, self._padding[0]), (0, self._padding[1]), (0, 0)))
        if first:
            self._frames[:] = np.tile(planes, self._stacked_frames)
            return
        # Frames are interleaved, so one shift of the flat array ages them all.
        flat, count = self._frames.reshape(-1), planes.shape[2]
        flat[:-count] = flat[count:]
        self._frames[..., -count:] = planes

    def frames(self) -> list[NDArray[np.uint8]]:
        return np.split(self._frames.astype(np.uint8), self._stacked_frames, axis=2)

    def features(self) -> Floats:
        for index, (matrix, bias) in enumerate(self._convolutions):
            features: Floats = np.maximum(self._windows[index].matrix() @ matrix + bias, 0)
            if index + 1 < len(self._windows):
                next_input = self._windows[index + 1].input
                next_input[:] = features.reshape(next_input.shape)
        return features.reshape(-1)


class _Dense(NamedTuple):
    weight: Floats
    bias: Floats
    weight_sigma: Floats | None
    bias_sigma: Floats | None

    def apply(self, features: Floats, noise: Generator | None) -> Floats:
        outputs: Floats = self.weight @ features + self.bias
        if noise and self.weight_sigma is not None and self.bias_sigma is not None:
            normal = noise.standard_normal(len(features) + len(outputs), np.float32)
            factors = np.copysign(np.sqrt(abs(normal)), normal)
            spread = self.weight_sigma @ (features * factors[: len(features)]) + self.bias_sigma
            outputs += spread * factors[len(features) :]
        return outputs


class Policy:
    """Call `begin` with an episode's first frame, then `act` and `observe` in turn."""

    def __init__(self, architecture: Architecture, arrays: Arrays | None = None) -> None:
        self.architecture = architecture
        self._pictures = _PictureState(architecture) if architecture.sees_pictures else None
        self._vector = np.zeros(architecture.frame_shape[0], np.float32)
        self._rescaling = rescaling(architecture)
        self.action_mask: NDArray[Any] | None = None
        self._last_action = np.zeros(architecture.actions, np.float32)
        self._support = support(architecture)
        self._layer_names = {
            stream: list(dense_layers(architecture, stream))
            for stream in stream_widths(architecture)
        }
        if arrays is not None:
            self.load(arrays)

    def load(self, arrays: Arrays) -> None:
        """Takes weights as the learner sends them."""
        if self._pictures:
            self._pictures.load(arrays)
        self._streams = {
            stream: [
                _Dense._make(arrays.get(f"{name}.{part}") for part in _Dense._fields)
                for name in names
            ]
            for stream, names in self._layer_names.items()
        }

    def begin(self, frame: NDArray[Any], action_mask: NDArray[Any] | None = None) -> None:
        self.observe(None, frame, action_mask)

    def observe(
        self, action: int | None, frame: NDArray[Any], action_mask: NDArray[Any] | None = None
    ) -> None:
        """Takes the action that was really played, and the frame and mask that it led to.

        A frame from one of Hotlap's environments brings its own mask.
        """
        if action_mask is None and self.architecture.action_masks:
            action_mask = getattr(frame, "action_mask", None)
        self.action_mask = action_mask
        self._last_action[:] = 0
        if action is not None:
            self._last_action[action] = 1
        if self._pictures:
            self._pictures.see(frame, first=action is None)
        else:
            self._vector[:] = frame
            if self._rescaling:
                places, centres, gains = self._rescaling
                self._vector[places] = np.arcsinh((self._vector[places] - centres) * gains)

    def seen_frames(self) -> list[NDArray[np.uint8]]:
        """The pictures in its state, oldest first, each as (rows, columns, planes)."""
        return self._pictures.frames() if self._pictures else []

    def _features(self) -> Floats:
        seen = self._pictures.features() if self._pictures else self._vector
        return np.concatenate([seen, self._last_action]) if self.architecture.last_action else seen

    def _run(self, stream: str, features: Floats, noise: Generator | None) -> Floats:
        *hidden, output = self._streams[stream]
        for layer in hidden:
            features = np.maximum(layer.apply(features, noise), 0)
        return output.apply(features, noise)

    def q_values(self, noise: Generator | None = None) -> Floats:
        """Noisy layers draw from `noise`. Without it they use their mean weights."""
        features = self._features()
        outputs = self._run("advantage", features, noise).reshape(self.architecture.actions, -1)
        if self.architecture.dueling:
            outputs += self._run("value", features, noise) - outputs.mean(axis=0)
        if self._support is None:
            return outputs[:, 0]
        odds = np.exp(outputs - outputs.max(axis=1, keepdims=True))
        means: Floats = odds @ self._support / odds.sum(axis=1)
        return means

    def act(self, noise: Generator | None = None) -> int:
        if self.action_mask is None and self.architecture.action_masks:
            raise UserError(
                "This policy learnt with action masks, and this frame has none. Take frames from "
                "hotlap.make_environment, or pass action_mask= to begin and observe."
            )
        if self._support is None:  # then the value stream cannot change the choice
            preferences = self._run("advantage", self._features(), noise)
        else:
            preferences = self.q_values(noise)
        if self.action_mask is not None:
            preferences = np.where(self.action_mask, preferences, -np.inf)
        return int(preferences.argmax())
