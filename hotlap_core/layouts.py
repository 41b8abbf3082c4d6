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
    """Without dueling this is the only stream, and it gives the Q values."""


def _trunk(first: int, second: int, *rest: Convolution) -> tuple[Convolution, ...]:
    return Convolution(first, 8, stride=4), Convolution(second, 4, stride=2), *rest


_FOR_PICTURES: dict[NetworkName, Layout] = {
    "small": Layout(_trunk(16, 32, Convolution(32, 3)), (128,), (128,)),
    "nature": Layout(_trunk(32, 64, Convolution(64, 3)), (512,), (512,)),
    "original": Layout(
        _trunk(64, 64, Convolution(128, 3), Convolution(256, 3, padding=1), Convolution(256, 3)),
        (1024,),
        (1024, 1024),
    ),
}
_FOR_VECTORS: dict[NetworkName, Layout] = {
    "small": Layout((), (128, 128), (128, 128)),
    "nature": Layout((), (256, 256), (256, 256)),
    "original": Layout((), (64, 64), (64, 64)),
}


def layout_of(architecture: Architecture) -> Layout:
    return (_FOR_PICTURES if architecture.sees_pictures else _FOR_VECTORS)[architecture.network]


def map_shapes(architecture: Architecture) -> list[tuple[int, int, int]]:
    """(rows, columns, channels) of the input, and then of each convolution's output.

    Strides never reach the last few rows and columns of a frame, so those are left out, unless
    the input is padded until they do.
    """
    if not (convolutions := layout_of(architecture).convolutions):
        return []
    *planes, rows, columns = architecture.frame_shape
    whole = math.ceil if architecture.pads_pictures else math.floor
    for _, kernel, stride, padding in convolutions:
        rows, columns = (whole((n + 2 * padding - kernel) / stride) + 1 for n in (rows, columns))
    shapes = []
    for channels, kernel, stride, padding in reversed(convolutions):
        shapes.append((rows, columns, channels))
        rows, columns = ((n - 1) * stride + kernel - 2 * padding for n in (rows, columns))
    return [(rows, columns, architecture.stacked_frames * math.prod(planes)), *reversed(shapes)]


def stream_widths(architecture: Architecture) -> dict[str, tuple[int, ...]]:
    """Each stream's input, hidden layers and output. Outputs are by action, then by atom."""
    layout, atoms = layout_of(architecture), architecture.atoms or 1
    seen = map_shapes(architecture)[-1] if layout.convolutions else architecture.frame_shape
    features = math.prod(seen) + architecture.actions * architecture.last_action
    value = {"value": (features, *layout.value_units, atoms)} if architecture.dueling else {}
    return value | {"advantage": (features, *layout.advantage_units, architecture.actions * atoms)}


def dense_layers(architecture: Architecture, stream: str) -> dict[str, tuple[int, int]]:
    """(outputs, inputs) by the layer's name in torch."""
    *hidden, last = ((b, a) for a, b in pairwise(stream_widths(architecture)[stream]))
    named = {f"{stream}.hidden.{index}": shape for index, shape in enumerate(hidden)}
    return named | {f"{stream}.output": last}


def support(architecture: Architecture) -> NDArray[np.float32] | None:
    """The returns that a distribution's atoms stand for."""
    if not (architecture.atoms and (limit := architecture.value_limit)):
        return None
    return np.linspace(-limit, limit, architecture.atoms, dtype=np.float32)


def picture_padding(architecture: Architecture) -> tuple[int, int] | None:
    """The rows of zeros that go below a frame, and the columns that go to its right."""
    if not architecture.pads_pictures:
        return None
    rows, columns, _ = map_shapes(architecture)[0]
    padding = rows - architecture.frame_shape[-2], columns - architecture.frame_shape[-1]
    return padding if any(padding) else None


class Rescaling(NamedTuple):
    """Those places of a vector become asinh((value - centre) * gain).

    That is nearly linear within the measured range, and stays modest if play goes far beyond it.
    """

    places: NDArray[np.int64]
    centres: NDArray[np.float32]
    gains: NDArray[np.float32]


def rescaling(architecture: Architecture) -> Rescaling | None:
    if architecture.sees_pictures or not architecture.observation_ranges:
        return None
    places, low, high = np.array(architecture.observation_ranges).T
    centres, gains = np.array([(low + high) / 2, 2 / (high - low)], np.float32)
    return Rescaling(places.astype(np.int64), centres, gains)


def weight_shapes(architecture: Architecture) -> dict[str, tuple[int, ...]]:
    """The arrays that make up a policy, by their names in torch."""
    shapes: dict[str, tuple[int, ...]] = {}
    maps = map_shapes(architecture)
    for index, (channels, kernel, _, _) in enumerate(layout_of(architecture).convolutions):
        shapes[f"convolutions.{index}.weight"] = channels, maps[index][2], kernel, kernel
        shapes[f"convolutions.{index}.bias"] = (channels,)
    for stream in stream_widths(architecture):
        for name, shape in dense_layers(architecture, stream).items():
            for part in ("", "_sigma") if architecture.noisy else ("",):
                shapes |= {f"{name}.weight{part}": shape, f"{name}.bias{part}": shape[:1]}
    return shapes


def weights_fit(arrays: Mapping[str, NDArray[Any]], architecture: Architecture) -> bool:
    shapes = {name: array.shape for name, array in arrays.items() if array.dtype == np.float32}
    return len(shapes) == len(arrays) and shapes == weight_shapes(architecture)
