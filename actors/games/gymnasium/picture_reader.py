"""Reads a Box as a picture: planes of bytes, at a size that suits the convolutions."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from PIL import Image

from actors.games.environment import Frame
from actors.games.gymnasium.declared_space import (
    LARGEST_BOUND,
    Doubles,
    as_numbers,
    contradiction,
    refuse_beyond_bounds,
)
from actors.games.gymnasium.nested_spaces import Keys, place_of, value_at
from hotlap_core.config.settings import Ranges
from hotlap_core.errors import UserError

_LEAST_SIDE = 16
# The largest network needs 52 pixels each way, and more than 84 only slows it.
_SIDES = 52, 84
_COLOURS, _MOST_PLANES = 4, 32
# What passes a bound is clipped, so a picture may not pass it by much.
_OVERSHOOT = 0.25
# Play may leave a measured range. A tail this long, as a share of it, tells such values apart.
_TAIL, _TAIL_DOUBLINGS = 1 / 3, 8


def picture_axes(space: spaces.Space[Any]) -> tuple[int, int] | None:
    """The axes of its rows and columns, if it has a picture's shape. The others count planes."""
    if not isinstance(space, spaces.Box) or len(shape := space.shape) < 2:
        return None
    channels_last = len(shape) > 2 and (
        shape[-1] <= _COLOURS or shape[-1] < min(shape[-3], shape[-2])
    )
    axis = len(shape) - 2 - channels_last
    rows, columns = shape[axis : axis + 2]
    fits = min(rows, columns) >= _LEAST_SIDE and math.prod(shape) <= _MOST_PLANES * rows * columns
    return (axis, axis + 1) if fits else None


def is_plain_picture(space: spaces.Space[Any]) -> bool:
    """Whether the space alone shows it to be one picture, with bounds to scale it by."""
    if not (isinstance(space, spaces.Box) and (axes := picture_axes(space))):
        return False
    planes = math.prod(space.shape) // math.prod(space.shape[axis] for axis in axes)
    bounded = -LARGEST_BOUND <= float(space.low.min()) < float(space.high.max()) <= LARGEST_BOUND
    return len(space.shape) <= 3 and planes <= _COLOURS and bounded


def extremes(least: NDArray[Any], most: NDArray[Any]) -> tuple[Doubles, Doubles]:
    """Of each plane."""
    return least.min(axis=(1, 2)).astype(float), most.max(axis=(1, 2)).astype(float)


class PictureReader:
    def __init__(
        self,
        space: spaces.Box,
        name: str,
        ranges: Ranges | None,
        checks_bounds: bool,
        keys: Keys = (),
        size: tuple[int, ...] | None = None,
    ) -> None:
        axes = picture_axes(space)
        assert axes
        self.declared, self._keys = space, keys
        self._name, self._shape, self._checks_bounds = name, space.shape, checks_bounds
        self._order = (*(each for each in range(len(space.shape)) if each not in axes), *axes)
        self._sides = tuple(space.shape[axis] for axis in axes)
        self.bounds = low, high = extremes(self._planes(space.low), self._planes(space.high))
        self._size = size or tuple(np.clip(self._sides, *_SIDES).tolist())
        shape = self._size if len(low) == 1 else (len(low), *self._size)
        self.space = spaces.Box(0, 255, shape, np.uint8)
        self.usual_range = (low.min(), high.max()) if is_plain_picture(space) else (0.0, 1.0)
        """For a channel that is given no range."""
        scaled = np.tile(self.usual_range, (len(low), 1))
        for channel, *its_range in ranges or ():
            if channel >= len(low):
                raise UserError(f"{name} has no channel {channel}. Correct observation_ranges.")
            scaled[channel] = its_range
        self._low, self._high = scaled.T[..., None, None]
        tails = _TAIL * np.array([low < scaled[:, 0], high > scaled[:, 1]])
        self._tails = tails[..., None, None] if tails.any() else None
        self._keeps_bytes = self._tails is None and bool((scaled == (0, 255)).all())

    def values(self, observation: Any) -> NDArray[Any]:
        """Unscaled, as (planes, rows, columns)."""
        return self._planes(value_at(observation, self._keys, self._name))

    def _planes(self, given: Any) -> NDArray[Any]:
        picture = as_numbers(given, self._shape, self._name, place_of(self._keys))
        if picture.shape != self._shape:
            if picture.squeeze().shape != tuple(n for n in self._shape if n != 1):
                raise contradiction(self._name, f"shape {self._shape}", f"shape {picture.shape}")
            picture = picture.reshape(self._shape)
        return picture.transpose(self._order).reshape(-1, *self._sides)

    def _to_bytes(self, planes: NDArray[Any]) -> NDArray[np.uint8]:
        if not np.isfinite(np.array(seen := extremes(planes, planes))).all():
            raise UserError(f"{self._name} gave an observation that is not finite.")
        if self._checks_bounds:
            refuse_beyond_bounds(self._name, "channel", self.bounds, seen, _OVERSHOOT)
        dtype = np.float32 if planes.dtype == np.float32 else np.float64
        gains = 255 / (self._high - self._low)
        levels = (planes - self._low.astype(dtype)) * gains.astype(dtype)
        if self._tails is not None:
            below, above = self._tails
            inside = levels.clip(0, 255)
            doublings = np.copysign(np.log2(1 + abs(levels - inside) / 255), levels - inside)
            levels = (inside + 255 * (below + _TAIL * doublings / _TAIL_DOUBLINGS)) / (
                1 + below + above
            )
        picture: NDArray[np.uint8] = np.rint(levels).clip(0, 255).astype(np.uint8)
        return picture

    def read(self, observation: Any) -> Frame:
        planes = self.values(observation)
        if not (self._keeps_bytes and planes.dtype == np.uint8):
            planes = self._to_bytes(planes)
        if self._sides != self._size:
            size = self._size[1], self._size[0]
            images = map(Image.fromarray, planes)
            planes = np.array([each.resize(size, Image.Resampling.BOX) for each in images])
        return np.array(planes.reshape(self.space.shape), order="C")
