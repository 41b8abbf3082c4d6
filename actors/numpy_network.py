"""Runs the network of hotlap_core/model in NumPy, on one state.

For one state between two emulator steps, torch spends far longer dispatching than computing. This
takes a fraction of the time, and an actor that never loads torch starts sooner and stays small.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from hotlap_core.model.layers import Convolution, Shape
from hotlap_core.model.network import Network

Floats = NDArray[np.float32]


class _Windows:
    """A convolution's input, and a view of it as one window for each place in the output."""

    def __init__(self, shape: Shape, layer: Convolution) -> None:
        (rows, columns, channels), edge = shape, layer.padding
        padded = np.zeros((rows + 2 * edge, columns + 2 * edge, channels), np.float32)
        self.input = padded[edge : edge + rows, edge : edge + columns]
        windows = sliding_window_view(padded, (layer.kernel, layer.kernel, channels))
        self.windows = windows[:: layer.stride, :: layer.stride]


class NumpyBackend:
    xp: Any = np
    random: np.random.Generator | None = None
    """What noisy layers draw from. Without it they use their mean weights."""

    def __init__(self, network: Network) -> None:
        self._network, self._constants = network, network.constants()
        self.weights: dict[str, dict[str, Any]] = {}
        self._windows = {
            name: _Windows(shape, layer)
            for name, layer, shape in network.trunk
            if isinstance(layer, Convolution)
        }
        self._encoder = None
        if network.architecture.encoder:
            from actors.torch_encoder import TorchEncoder

            self._encoder = TorchEncoder(network.architecture)

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        if self._encoder:
            self._encoder.load(arrays)
        for name, parts in self._network.weights.items():
            self.weights[name] = own = {part: arrays[f"{name}.{part}"] for part in parts}
            if name in self._windows:
                weight = own["weight"]
                if name == self._network.trunk[0].name:
                    weight, own["bias"] = self._network.on_bytes(weight, own["bias"])
                own["matrix"] = weight.transpose(2, 3, 1, 0).reshape(-1, len(weight))

    def constant(self, name: str) -> Any:
        return self._constants[name]

    def noise(self, name: str, size: int) -> Floats | None:
        if not self.random:
            return None
        normal = self.random.standard_normal(size, np.float32)
        return np.copysign(np.sqrt(abs(normal)), normal)

    def convolve_and_relu(self, name: str, layer: Convolution, x: Floats) -> Any:
        own, seen = self.weights[name], self._windows[name]
        seen.input[:] = x.reshape(seen.input.shape)
        return self.relu(seen.windows.reshape(-1, len(own["matrix"])) @ own["matrix"] + own["bias"])

    def encode(self, x: Floats) -> Any:
        assert self._encoder
        return self._encoder(x)

    def flatten(self, x: Floats) -> Floats:
        return x.reshape(-1)

    def linear(self, x: Floats, weight: Floats, bias: Floats) -> Any:
        return weight @ x + bias

    def add_product(self, x: Floats, a: Floats, b: Floats) -> Floats:
        return x + a * b

    def relu(self, x: Floats) -> Any:
        return np.maximum(x, 0)

    def softmax(self, x: Floats) -> Any:
        odds = np.exp(x - x.max(axis=-1, keepdims=True))
        return odds / odds.sum(axis=-1, keepdims=True)

    def float32(self, x: Floats) -> Floats:
        return x
