"""The Q network, over a vector or stacked frames, and the last action."""

from itertools import islice, pairwise
from typing import Any, Self

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from hotlap_core.layouts import (
    Rescaling,
    layout_of,
    map_shapes,
    picture_padding,
    rescaling,
    stream_widths,
    support,
)
from hotlap_core.records import Architecture
from learner.losses import expectations

_RUN = 4
"""The first convolution's stride, in every size."""
_FIRST_SIGMA = 0.5


class NoisyLinear(nn.Linear):
    """Its weights carry factorised Gaussian noise of a learnt size (arXiv 1706.10295)."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        sigma = _FIRST_SIGMA / inputs**0.5
        self.weight_sigma = nn.Parameter(torch.full((outputs, inputs), sigma))
        self.bias_sigma = nn.Parameter(torch.full((outputs,), sigma))
        self.noise: Tensor
        """One factor for each input, and then one for each output."""
        self.register_buffer("noise", torch.zeros(inputs + outputs), persistent=False)

    def forward(self, input: Tensor) -> Tensor:
        of_inputs, of_outputs = self.noise[: self.in_features], self.noise[self.in_features :]
        spread = functional.linear(input * of_inputs, self.weight_sigma, self.bias_sigma)
        return torch.addcmul(super().forward(input), spread, of_outputs)


class _Stream(nn.Module):
    def __init__(self, widths: tuple[int, ...], noisy: bool) -> None:
        super().__init__()
        layers = [(NoisyLinear if noisy else nn.Linear)(*sizes) for sizes in pairwise(widths)]
        self.hidden, self.output = nn.ModuleList(layers[:-1]), layers[-1]
        self._layers = tuple(layers)

    def forward(self, features: Tensor) -> Tensor:
        """It skips Module's lookups and hooks, which are a tenth of a small network's time."""
        *hidden, output = self._layers
        for layer in hidden:
            features = layer.forward(features).relu_()
        return output.forward(features.float())


class _Rescale(nn.Module):
    places: Tensor
    centres: Tensor
    gains: Tensor

    def __init__(self, arrays: Rescaling) -> None:
        super().__init__()
        for name, array in arrays._asdict().items():
            self.register_buffer(name, torch.tensor(array), persistent=False)

    def forward(self, vectors: Tensor) -> Tensor:
        rescaled = ((vectors.index_select(1, self.places) - self.centres) * self.gains).asinh()
        return vectors.index_copy(1, self.places, rescaled)


class QNetwork(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self._maps = map_shapes(architecture)
        self._padding = picture_padding(architecture)
        self.convolutions = nn.ModuleList(
            nn.Conv2d(shape[2], *layer)
            for shape, layer in zip(self._maps, layout_of(architecture).convolutions, strict=False)
        )
        self.rescale = _Rescale(arrays) if (arrays := rescaling(architecture)) else None
        widths = stream_widths(architecture)
        self.value = _Stream(widths["value"], architecture.noisy) if architecture.dueling else None
        self.advantage = _Stream(widths["advantage"], architecture.noisy)
        # One row more than there are actions, so that NO_ACTION (-1) picks a row of zeros.
        self.one_hot: Tensor
        one_hot = torch.eye(architecture.actions + 1, architecture.actions)
        self.register_buffer("one_hot", one_hot, persistent=False)
        self.support: Tensor | None
        atoms = support(architecture)
        self.register_buffer("support", None if atoms is None else torch.tensor(atoms), False)
        self.convolutions.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def compute_in(self, dtype: torch.dtype) -> Self:
        """Output layers stay in float32: bf16's eight bits cannot tell close Q values apart."""
        self.convolutions.to(dtype)
        for stream in filter(None, (self.value, self.advantage)):
            stream.hidden.to(dtype)
        self.one_hot = self.one_hot.to(dtype)
        return self

    def noise(self) -> list[Tensor]:
        return [layer.noise for layer in self.modules() if isinstance(layer, NoisyLinear)]

    def inputs(self, frames: Tensor) -> Tensor:
        """(batch, stack, *frame shape) as the input of the other methods.

        Channels-last is the fast layout, but interleaving single bytes costs as much as the rest
        of a small update. So runs of four pixels move as one word and become four channels.
        """
        if not self._maps:
            vectors = self.rescale.forward(frames.flatten(1)) if self.rescale else frames.flatten(1)
            return vectors.to(self.one_hot.dtype)
        if self._padding:
            frames = functional.pad(frames, (0, self._padding[1], 0, self._padding[0]))
        seen_rows, seen_columns, _ = self._maps[0]
        whole_runs = frames.flatten(1, -3)[..., :seen_columns].contiguous().view(torch.int32)
        words = whole_runs[:, :, :seen_rows].permute(0, 2, 3, 1).contiguous()
        return words.view(torch.uint8).to(self.one_hot.dtype).permute(0, 3, 1, 2)

    def _first_layer(self, pixels: Tensor) -> Tensor:
        """The 8x8 convolution of stride 4 over frames / 255, with weights regrouped to match."""
        layer: Any = self.convolutions[0]
        weight = (layer.weight / 255).unflatten(3, (-1, _RUN)).permute(0, 2, 3, 1, 4).flatten(3)
        return functional.conv2d(pixels, weight.permute(0, 3, 1, 2), layer.bias, (_RUN, 1))

    def _features(self, inputs: Tensor, last_actions: Tensor) -> Tensor:
        if self._maps:
            maps = self._first_layer(inputs).relu_()
            for convolution in islice(self.convolutions, 1, None):
                maps = convolution(maps).relu_()
            # Flattened in the order in which channels-last memory already lies.
            inputs = maps.permute(0, 2, 3, 1).flatten(1)
        if self.architecture.last_action:
            return torch.cat([inputs, self.one_hot[last_actions]], 1)
        return inputs

    def forward(self, inputs: Tensor, last_actions: Tensor) -> Tensor:
        """Q values as (batch, actions), or a distribution's logits as (batch, actions, atoms)."""
        features = self._features(inputs, last_actions)
        outputs: Tensor = self.advantage.forward(features)
        if atoms := self.architecture.atoms:
            outputs = outputs.view(len(outputs), -1, atoms)
        if self.value:
            values = self.value.forward(features)
            outputs = (values[:, None] if atoms else values) + outputs - outputs.mean(1, True)
        return outputs

    def q_values(self, outputs: Tensor) -> Tensor:
        return outputs if self.support is None else expectations(outputs, self.support)

    @torch.inference_mode()
    def infer(self, inputs: Tensor, last_actions: Tensor) -> Tensor:
        return self.forward(inputs, last_actions)

    @torch.inference_mode()
    def preferences(self, inputs: Tensor, last_actions: Tensor) -> Tensor:
        """Ranks the actions as the Q values do, if it can without the cost of the value stream."""
        if self.architecture.atoms:
            return self.q_values(self(inputs, last_actions))
        return self.advantage.forward(self._features(inputs, last_actions))

    def arrays(self) -> dict[str, NDArray[Any]]:
        """A copy of the weights, as they are sent and stored."""
        return {name: weight.numpy(force=True).copy() for name, weight in self.named_parameters()}
