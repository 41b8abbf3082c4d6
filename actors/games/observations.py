"""Turns a Gymnasium observation into a picture or a vector that the networks can read."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from PIL import Image

from actors.games.playable import Frame
from hotlap_core.errors import UserError

MOST_VALUES = 65_536
_LEAST_PICTURE_SIDE = 16
# The largest network needs 52 pixels each way, and more than 84 only slows it.
_SIDES = 52, 84
_MOST_PLANES = 4
# Bounds beyond this only mean that there are none.
_LARGEST_BOUND = 1e4
# Values seldom come near their bounds, so dividing by a modest one would only make them faint.
_HANDY_BOUNDS = 1, 32


class Reader(NamedTuple):
    space: spaces.Box
    read: Callable[[Any], Frame]
    """The frame is always a copy, since a game may write its next observation over the last."""


def _picture_reader(space: spaces.Box) -> Reader | None:
    if len(shape := space.shape) not in (2, 3):
        return None
    planes_last = len(shape) == 3 and shape[2] <= _MOST_PLANES
    *planes, rows, columns = (shape[2], *shape[:2]) if planes_last else (1, *shape)[-3:]
    low, high = float(space.low.min()), float(space.high.max())
    bounded = -_LARGEST_BOUND <= low < high <= _LARGEST_BOUND
    too_small = min(rows, columns) < _LEAST_PICTURE_SIDE
    if planes[0] > _MOST_PLANES or too_small or not bounded:
        return None
    height, width = np.clip([rows, columns], *_SIDES).tolist()
    frame_shape = (height, width) if planes == [1] else (*planes, height, width)

    def read(observation: Any) -> Frame:
        picture = np.moveaxis(observation, 2, 0) if planes_last else np.asarray(observation)
        if (low, high) != (0, 255) or picture.dtype != np.uint8:
            picture = np.rint((picture - low) * (255 / (high - low))).clip(0, 255).astype(np.uint8)
        if (rows, columns) != (height, width):
            images = map(Image.fromarray, picture.reshape(-1, rows, columns))
            picture = np.array([im.resize((width, height), Image.Resampling.BOX) for im in images])
        return np.array(picture.reshape(frame_shape), order="C")

    return Reader(spaces.Box(0, 255, frame_shape, np.uint8), read)


def _is_numbers(space: spaces.Space[Any]) -> bool:
    if isinstance(space, spaces.Dict):
        return all(map(_is_numbers, space.values()))
    if isinstance(space, spaces.Tuple):
        return all(map(_is_numbers, space))
    kinds = spaces.Box, spaces.Discrete, spaces.MultiBinary, spaces.MultiDiscrete
    return isinstance(space, kinds)


def _vector_reader(space: spaces.Space[Any], name: str) -> Reader:
    """Discrete values become one-hot, and very large or small ones are divided by their bound."""
    if not (_is_numbers(space) and (size := spaces.flatdim(space))):
        raise UserError(
            f"{name} has {type(space).__name__} observations, and Hotlap reads only vectors, "
            "discrete states and pictures."
        )
    if size > MOST_VALUES:
        raise UserError(
            f"{name}'s observations are not one picture and have {size:,} values, and Hotlap "
            f"reads vectors of up to {MOST_VALUES:,}."
        )
    flat = spaces.flatten_space(space)
    assert isinstance(flat, spaces.Box)
    bounds = np.maximum(abs(flat.low.astype(float)), abs(flat.high.astype(float)))
    awkward = (bounds > 0) & (bounds <= _LARGEST_BOUND) & (bounds != bounds.clip(*_HANDY_BOUNDS))
    scales = (1 / np.where(awkward, bounds, 1)).astype(np.float32)
    flatten: Any = np.ravel if isinstance(space, spaces.Box) else partial(spaces.flatten, space)

    def read(observation: Any) -> Frame:
        frame: Frame = np.multiply(flatten(observation), scales, dtype=np.float32)
        if not np.isfinite(frame).all():
            raise UserError(f"{name} gave an observation that is not finite.")
        return frame

    return Reader(spaces.Box(-np.inf, np.inf, (size,), np.float32), read)


def reader_for(space: spaces.Space[Any], name: str) -> Reader:
    picture = _picture_reader(space) if isinstance(space, spaces.Box) else None
    return picture or _vector_reader(space, name)
