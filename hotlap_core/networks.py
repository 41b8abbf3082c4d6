"""The dueling Q network over stacked frames and the last action."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from hotlap_core.records import Architecture
from hotlap_core.settings import NetworkName


@dataclass(frozen=True)
class _Size:
    convolutions: tuple[tuple[int, int, int, int], ...]
    """(channels, kernel, stride, padding)"""
    value_units: tuple[int, ...]
    advantage_units: tuple[int, ...]


_SIZES: dict[NetworkName, _Size] = {
    "small": _Size(((16, 8, 4, 0), (32, 4, 2, 0), (32, 3, 1, 0)), (128,), (128,)),
    "nature": _Size(((32, 8, 4, 0), (64, 4, 2, 0), (64, 3, 1, 0)), (512,), (512,)),
    "original": _Size(
        ((64, 8, 4, 0), (64, 4, 2, 0), (128, 3, 1, 0), (256, 3, 1, 1), (256, 3, 1, 0)),
        (1024,),
        (1024, 1024),
    ),
}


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
        size = _SIZES[architecture.network]
        channels, (height, width) = architecture.stacked_frames, architecture.frame_shape
        self.convolutions = nn.ModuleList()
        for outputs, kernel, stride, padding in size.convolutions:
            self.convolutions.append(nn.Conv2d(channels, outputs, kernel, stride, padding))
            channels = outputs
            height, width = ((n + 2 * padding - kernel) // stride + 1 for n in (height, width))
        features = channels * height * width + architecture.actions
        self.value = _Stream(features, size.value_units, 1)
        self.advantage = _Stream(features, size.advantage_units, architecture.actions)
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
        """(batch, stack, height, width) bytes as the input of the other methods."""
        return frames.to(self.one_hot.dtype, memory_format=torch.channels_last).mul_(1 / 255)

    def _features(self, pixels: Tensor, last_actions: Tensor) -> Tensor:
        for convolution in self.convolutions:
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

    def load_arrays(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
