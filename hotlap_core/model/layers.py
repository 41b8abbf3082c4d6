"""The kinds of layer. Each says what weights it has, and computes through a `Backend`.

In either backend, channels or features are the last axis of `x`.
"""

import math
from typing import Any, NamedTuple, Protocol

Shape = tuple[int, ...]
"""(rows, columns, channels) among the convolutions, and (features,) after them."""
_FIRST_SIGMA = 0.5


class Backend(Protocol):
    """What torch, on a batch, and NumPy, on one state, must do differently."""

    xp: Any
    """The torch or numpy module, for the functions that they spell alike."""
    weights: dict[str, dict[str, Any]]
    """By the layer's name, and then as its `weights` method names them."""

    def constant(self, name: str) -> Any: ...
    def noise(self, name: str, size: int) -> Any: ...
    def convolve_and_relu(self, name: str, layer: "Convolution", x: Any) -> Any: ...
    def encode(self, x: Any) -> Any: ...
    def flatten(self, x: Any) -> Any: ...
    def linear(self, x: Any, weight: Any, bias: Any, /) -> Any: ...
    def add_product(self, x: Any, a: Any, b: Any, /) -> Any: ...
    def relu(self, x: Any, /) -> Any: ...
    def softmax(self, x: Any) -> Any: ...
    def float32(self, x: Any, /) -> Any: ...


class Weight(NamedTuple):
    shape: Shape
    first: float
    """Its first value, or the bound of the uniform draw that gives that."""
    is_drawn: bool = True


class Layer(Protocol):
    def output_shape(self, shape: Shape) -> Shape: ...
    def weights(self, shape: Shape, noisy: bool) -> dict[str, Weight]: ...
    def apply(self, backend: Backend, name: str, x: Any) -> Any: ...


def _weight_and_bias(*shape: int) -> dict[str, Weight]:
    bound = 1 / math.sqrt(math.prod(shape[1:]))  # as torch.nn's layers begin
    return {"weight": Weight(shape, bound), "bias": Weight(shape[:1], bound)}


class Convolution(NamedTuple):
    """With a ReLU."""

    channels: int
    kernel: int
    stride: int = 1
    padding: int = 0

    def output_shape(self, shape: Shape) -> Shape:
        sides = ((n + 2 * self.padding - self.kernel) // self.stride + 1 for n in shape[:2])
        return (*sides, self.channels)

    def weights(self, shape: Shape, noisy: bool) -> dict[str, Weight]:
        return _weight_and_bias(self.channels, shape[2], self.kernel, self.kernel)

    def apply(self, backend: Backend, name: str, x: Any) -> Any:
        return backend.convolve_and_relu(name, self, x)


class Dense(NamedTuple):
    """A noisy one adds factorised Gaussian noise of a learnt size (arXiv 1706.10295)."""

    units: int
    is_output: bool = False
    """Then it has no ReLU, and stays in float32, since bf16 cannot tell close Q values apart."""

    def output_shape(self, shape: Shape) -> Shape:
        return (self.units,)

    def weights(self, shape: Shape, noisy: bool) -> dict[str, Weight]:
        means, sigma = _weight_and_bias(self.units, *shape), _FIRST_SIGMA / shape[0] ** 0.5
        sigmas = {f"{part}_sigma": Weight(mean.shape, sigma, False) for part, mean in means.items()}
        return means | sigmas if noisy else means

    def apply(self, backend: Backend, name: str, x: Any) -> Any:
        own, inputs, spread = backend.weights[name], x.shape[-1], None
        x = backend.float32(x) if self.is_output else x
        if "bias_sigma" in own and (noise := backend.noise(name, inputs + self.units)) is not None:
            spread = backend.linear(x * noise[:inputs], own["weight_sigma"], own["bias_sigma"])
        y = backend.linear(x, own["weight"], own["bias"])
        if spread is not None:
            y = backend.add_product(y, spread, noise[inputs:])
        return y if self.is_output else backend.relu(y)
