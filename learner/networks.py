"""The dueling Q network over stacked frames and the last action."""

import math
from itertools import islice, pairwise
from typing import Any, Self

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from hotlap_core.layouts import LAYOUTS, map_shapes
from hotlap_core.records import Architecture

_RUN = 4
"""The first convolution's stride, in every size."""


class _Stream(nn.Module):
    def __init__(self, inputs: int, units: tuple[int, ...], outputs: int) -> None:
        super().__init__()
        self.hidden = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise((inputs, *units)))
        self.output = nn.Linear(units[-1], outputs)

    def forward(self, features: Tensor) -> Tensor:
        for layer in self.hidden:
            features = layer(features).relu_()
        result: Tensor = self.output(features.float())
        return result


class QNetwork(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        layout, shapes = LAYOUTS[architecture.network], map_shapes(architecture)
        self._seen_rows, self._seen_columns, _ = shapes[0]
        self.convolutions = nn.ModuleList(
            nn.Conv2d(inputs, *layer)
            for (_, _, inputs), layer in zip(shapes, layout.convolutions, strict=False)
        )
        features = math.prod(shapes[-1]) + architecture.actions
        self.value = _Stream(features, layout.value_units, 1)
        self.advantage = _Stream(features, layout.advantage_units, architecture.actions)
        # One row more than there are actions, so that NO_ACTION (-1) picks a row of zeros.
        self.one_hot: Tensor
        one_hot = torch.eye(architecture.actions + 1, architecture.actions)
        self.register_buffer("one_hot", one_hot, persistent=False)
        self.convolutions.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def compute_in(self, dtype: torch.dtype) -> Self:
        """Output layers stay in float32: bf16's eight bits cannot tell close Q values apart."""
        for part in (self.convolutions, self.value.hidden, self.advantage.hidden):
            part.to(dtype)
        self.one_hot = self.one_hot.to(dtype)
        return self

    def pixels(self, frames: Tensor) -> Tensor:
        """(batch, stack, height, width) bytes as the input of the other methods.

        Channels-last is the fast layout, but interleaving single bytes costs as much as the rest
        of a small update. So runs of four pixels move as one word and become four channels.
        """
        whole_runs = frames[..., : self._seen_columns].contiguous().view(torch.int32)
        words = whole_runs[:, :, : self._seen_rows].permute(0, 2, 3, 1).contiguous()
        return words.view(torch.uint8).to(self.one_hot.dtype).permute(0, 3, 1, 2)

    def _first_layer(self, pixels: Tensor) -> Tensor:
        """The 8x8 convolution of stride 4 over frames / 255, with weights regrouped to match."""
        layer: Any = self.convolutions[0]
        weight = (layer.weight / 255).unflatten(3, (-1, _RUN)).permute(0, 2, 3, 1, 4).flatten(3)
        return functional.conv2d(pixels, weight.permute(0, 3, 1, 2), layer.bias, (_RUN, 1))

    def _features(self, pixels: Tensor, last_actions: Tensor) -> Tensor:
        pixels = self._first_layer(pixels).relu_()
        for convolution in islice(self.convolutions, 1, None):
            pixels = convolution(pixels).relu_()
        # Flattened in the order in which channels-last memory already lies.
        return torch.cat([pixels.permute(0, 2, 3, 1).flatten(1), self.one_hot[last_actions]], 1)

    def forward(self, pixels: Tensor, last_actions: Tensor) -> Tensor:
        features = self._features(pixels, last_actions)
        advantages = self.advantage(features)
        q_values: Tensor = self.value(features) + advantages - advantages.mean(1, keepdim=True)
        return q_values

    def advantages(self, pixels: Tensor, last_actions: Tensor) -> Tensor:
        """Ranks the actions as the Q values do, without the cost of the value stream."""
        result: Tensor = self.advantage(self._features(pixels, last_actions))
        return result

    def arrays(self) -> dict[str, NDArray[Any]]:
        """A copy of the weights, as they are sent and stored."""
        return {
            name: weight.to("cpu", copy=True, memory_format=torch.contiguous_format).numpy()
            for name, weight in self.state_dict().items()
        }
