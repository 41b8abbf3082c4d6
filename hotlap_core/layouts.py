"""The networks' sizes. The learner builds them in torch, and actors run them in NumPy."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotlap_core.records import Architecture
from hotlap_core.settings import NetworkName


class Convolution(NamedTuple):
    channels: int
    kernel: int
    stride: int = 1
    padding: int = 0


class Layout(NamedTuple):
    convolutions: tuple[Convolution, ...]
    value_units: tuple[int, ...]
    advantage_units: tuple[int, ...]


def _trunk(first: int, second: int, *rest: Convolution) -> tuple[Convolution, ...]:
    return Convolution(first, 8, stride=4), Convolution(second, 4, stride=2), *rest


LAYOUTS: dict[NetworkName, Layout] = {
    "small": Layout(_trunk(16, 32, Convolution(32, 3)), (128,), (128,)),
    "nature": Layout(_trunk(32, 64, Convolution(64, 3)), (512,), (512,)),
    "original": Layout(
        _trunk(64, 64, Convolution(128, 3), Convolution(256, 3, padding=1), Convolution(256, 3)),
        (1024,),
        (1024, 1024),
    ),
}


def map_shapes(architecture: Architecture) -> list[tuple[int, int, int]]:
    """(rows, columns, channels) of the input, and then of each convolution's output.

    Strides never reach the last few rows and columns of a frame, so they are left out.
    """
    convolutions = LAYOUTS[architecture.network].convolutions
    rows, columns = architecture.frame_shape
    for _, kernel, stride, padding in convolutions:
        rows, columns = ((n + 2 * padding - kernel) // stride + 1 for n in (rows, columns))
    shapes = []
    for channels, kernel, stride, padding in reversed(convolutions):
        shapes.append((rows, columns, channels))
        rows, columns = ((n - 1) * stride + kernel - 2 * padding for n in (rows, columns))
    return [(rows, columns, architecture.stacked_frames), *reversed(shapes)]


def weight_shapes(architecture: Architecture) -> dict[str, tuple[int, ...]]:
    """The arrays that make up a policy, by their names in torch."""
    layout, maps = LAYOUTS[architecture.network], map_shapes(architecture)
    layers: dict[str, tuple[int, ...]] = {
        f"convolutions.{index}": (layer.channels, maps[index][2], layer.kernel, layer.kernel)
        for index, layer in enumerate(layout.convolutions)
    }
    features = math.prod(maps[-1]) + architecture.actions
    for stream, units, outputs in (
        ("value", layout.value_units, 1),
        ("advantage", layout.advantage_units, architecture.actions),
    ):
        for index, (inputs, width) in enumerate(pairwise((features, *units))):
            layers[f"{stream}.hidden.{index}"] = width, inputs
        layers[f"{stream}.output"] = outputs, units[-1]
    weights = {f"{name}.weight": shape for name, shape in layers.items()}
    return weights | {f"{name}.bias": shape[:1] for name, shape in layers.items()}


def weights_fit(arrays: Mapping[str, NDArray[Any]], architecture: Architecture) -> bool:
    shapes = {name: array.shape for name, array in arrays.items() if array.dtype == np.float32}
    return len(shapes) == len(arrays) and shapes == weight_shapes(architecture)
