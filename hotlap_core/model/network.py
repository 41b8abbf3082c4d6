"""The Q network: its layers in each size, and its heads."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotlap_core.model.architecture import Architecture
from hotlap_core.model.layers import Backend, Convolution, Dense, Layer, Shape


class Layout(NamedTuple):
    trunk: list[Layer]
    value: list[Layer]
    advantage: list[Layer]
    """Without dueling this is the only stream, and it gives the Q values."""


def _trunk(first: int, second: int, *rest: Layer) -> list[Layer]:
    return [Convolution(first, 8, stride=4), Convolution(second, 4, stride=2), *rest]


FOR_PICTURES: dict[str, Layout] = {
    "small": Layout(_trunk(16, 32, Convolution(32, 3)), [Dense(128)], [Dense(128)]),
    "nature": Layout(_trunk(32, 64, Convolution(64, 3)), [Dense(512)], [Dense(512)]),
    "original": Layout(
        _trunk(64, 64, Convolution(128, 3), Convolution(256, 3, padding=1), Convolution(256, 3)),
        [Dense(1024)],
        [Dense(1024), Dense(1024)],
    ),
}
FOR_VECTORS = {
    name: Layout([], [Dense(units)] * 2, [Dense(units)] * 2)
    for name, units in {"small": 128, "nature": 256, "original": 64}.items()
}
_AFTER_AN_ENCODER = Layout([], [Dense(256)], [Dense(256)])
_BESIDE_A_PICTURE = [Dense(128)]


class Stage(NamedTuple):
    """A layer in its place."""

    name: str
    layer: Layer
    input_shape: Shape


def _stages(prefix: str, layers: Sequence[Layer], shape: Shape) -> tuple[list[Stage], Shape]:
    stages = []
    for index, layer in enumerate(layers):
        stages.append(Stage(f"{prefix}.{index}", layer, shape))
        shape = layer.output_shape(shape)
    return stages, shape


def _seen_sides(architecture: Architecture, trunk: list[Layer]) -> Shape:
    """Strides never reach a frame's last few lines. They are left out, or padded until they do."""
    rows, columns = architecture.frame_shape[-2:]
    convolutions = [each for each in trunk if isinstance(each, Convolution)]
    whole = math.ceil if architecture.pads_pictures else math.floor
    for _, kernel, stride, padding in convolutions:
        rows, columns = (whole((n + 2 * padding - kernel) / stride) + 1 for n in (rows, columns))
    for _, kernel, stride, padding in reversed(convolutions):
        rows, columns = ((n - 1) * stride + kernel - 2 * padding for n in (rows, columns))
    return rows, columns


def _run(backend: Backend, stages: list[Stage], x: Any) -> Any:
    for name, layer, _ in stages:
        x = layer.apply(backend, name, x)
    return x


class Network:
    def __init__(self, architecture: Architecture) -> None:
        self.architecture, pictures = architecture, architecture.sees_pictures
        encoder, planes = architecture.encoder, architecture.state_shape[0]
        layouts = FOR_PICTURES if pictures else FOR_VECTORS
        layout = _AFTER_AN_ENCODER if encoder else layouts[architecture.network]
        self.input_shape: Shape = architecture.frame_shape
        if pictures:
            self.input_shape = (*_seen_sides(architecture, layout.trunk), planes)
        self.trunk, shape = _stages("convolutions", layout.trunk, self.input_shape)
        features = encoder.features if encoder else math.prod(shape)
        self.vector: list[Stage] = []
        if architecture.vector_size:
            self.vector, shape = _stages("vector", _BESIDE_A_PICTURE, (architecture.vector_size,))
            features += shape[0]
        features += architecture.actions * architecture.last_action
        streams = {"value": (layout.value, 1)} if architecture.dueling else {}
        streams["advantage"] = layout.advantage, architecture.actions
        self.streams: dict[str, list[Stage]] = {}
        for name, (layers, outputs) in streams.items():
            hidden, shape = _stages(f"{name}.hidden", layers, (features,))
            output = Dense(outputs * (architecture.atoms or 1), is_output=True)
            self.streams[name] = [*hidden, Stage(f"{name}.output", output, shape)]
        stages = itertools.chain(self.trunk, self.vector, *self.streams.values())
        # A picture comes scaled. The ranges of its channels are numbered before a vector's.
        channels = planes // architecture.stacked_frames * pictures
        ranges = architecture.observation_ranges or ()
        self._ranges = [(at - channels, low, high) for at, low, high in ranges if at >= channels]
        self.weights = {
            name: layer.weights(shape, architecture.noisy) for name, layer, shape in stages
        }

    def constants(self) -> dict[str, NDArray[Any]]:
        architecture, actions = self.architecture, self.architecture.actions
        # One row more than there are actions, so that NO_ACTION (-1) picks a row of zeros.
        found: dict[str, Any] = {"one_hot": np.eye(actions + 1, actions, dtype=np.float32)}
        if architecture.atoms and (limit := architecture.value_limit):
            found["support"] = np.linspace(-limit, limit, architecture.atoms, dtype=np.float32)
        if self._ranges:
            size = architecture.vector_size or self.input_shape[0]
            found["centres"], found["gains"] = np.zeros((2, size), np.float32)
            for at, low, high in self._ranges:
                found["centres"][at], found["gains"][at] = (low + high) / 2, 2 / (high - low)
        return found

    def rescaled(self, backend: Backend, vector: Any) -> Any:
        """asinh is nearly linear in a measured range, and stays modest far beyond it."""
        if not self._ranges:
            return vector
        xp, centres, gains = backend.xp, backend.constant("centres"), backend.constant("gains")
        return xp.where(gains != 0, xp.asinh((vector - centres) * gains), vector)

    def on_bytes(self, weight: Any, bias: Any) -> tuple[Any, Any]:
        """The first convolution, as it acts on raw pixels. Scaling each of those would cost more.

        Inputs that are all positive and vary little make every weight's gradient nearly the same.
        """
        if not self.architecture.centre_pictures:
            return weight / 255, bias
        return weight * (4 / 255), bias - 2 * weight.sum((1, 2, 3))

    def features(self, backend: Backend, x: Any, last_action: Any, vector: Any = None) -> Any:
        if self.architecture.encoder:
            x = backend.encode(x)
        parts = [backend.flatten(_run(backend, self.trunk, x)) if self.trunk else x]
        if self.vector:
            parts.append(_run(backend, self.vector, vector))
        if self.architecture.last_action:
            parts.append(backend.constant("one_hot")[last_action])
        return backend.xp.concatenate(parts, axis=-1) if len(parts) > 1 else parts[0]

    def outputs(self, backend: Backend, features: Any) -> Any:
        """A Q value for each action, or (actions, atoms) of a distribution's logits."""
        outputs, atoms = _run(backend, self.streams["advantage"], features), self.architecture.atoms
        if atoms:
            outputs = outputs.reshape(*outputs.shape[:-1], -1, atoms)
        if self.architecture.dueling:
            values = _run(backend, self.streams["value"], features)
            values, axis = (values[..., None, :], -2) if atoms else (values, -1)
            outputs = values + outputs - outputs.mean(axis=axis, keepdims=True)
        return outputs

    def q_values(self, backend: Backend, outputs: Any) -> Any:
        if self.architecture.atoms:
            return backend.softmax(outputs) @ backend.constant("support")
        return outputs

    def preferences(self, backend: Backend, features: Any) -> Any:
        """Ranks the actions as the Q values do, if it can without the cost of the value stream."""
        if self.architecture.atoms:
            return self.q_values(backend, self.outputs(backend, features))
        return _run(backend, self.streams["advantage"], features)


def weight_shapes(architecture: Architecture) -> dict[str, Shape]:
    """The arrays that make up a policy, as they are sent and stored."""
    layers, encoder = Network(architecture).weights.items(), architecture.encoder
    shapes = {f"{name}.{part}": each.shape for name, own in layers for part, each in own.items()}
    return shapes | ({f"encoder.{k}": v for k, v in encoder.arrays.items()} if encoder else {})


def weights_fit(arrays: Mapping[str, NDArray[Any]], architecture: Architecture) -> bool:
    shapes = {name: array.shape for name, array in arrays.items() if array.dtype == np.float32}
    return len(shapes) == len(arrays) and shapes == weight_shapes(architecture)
