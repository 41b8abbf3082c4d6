"""Compares a game's observations with the space that it declares for them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actors.games.environment import brief
from hotlap_core.errors import UserError

LARGEST_BOUND = 1e4
"""Bounds beyond this only mean that there are none."""
Doubles = NDArray[np.float64]


def contradiction(name: str, declared: str, given: str) -> UserError:
    return UserError(
        f"{name}'s observation_space declares {declared}, but the game gave {given}. "
        "Correct the space or the observation."
    )


def as_numbers(value: Any, shape: tuple[int, ...], name: str, place: str = "") -> NDArray[Any]:
    """The value as an array of as many numbers as the shape holds. `place` is its key in a Dict."""
    try:
        array = np.asarray(value)
    except ValueError:  # its rows differ in length
        array = np.array(None)
    if array.dtype.kind not in "biuf":
        raise contradiction(name, f"numbers of shape {shape}{place}", brief(value))
    if array.size != math.prod(shape):
        raise contradiction(name, f"shape {shape}{place}", f"shape {array.shape}")
    return array


def refuse_beyond_bounds(
    name: str, part: str, bounds: tuple[Doubles, Doubles], seen: tuple[Doubles, Doubles], by: float
) -> None:
    """Games overshoot a little, so values may pass a bound `by` this share of the bounds' span."""
    (low, high), (least, most) = bounds, seen
    slack = by * np.where(np.isfinite(high - low) & (high > low), high - low, 1)
    if (beyond := (least < low - slack) | (most > high + slack)).any():
        at = int(beyond.argmax())
        declared = f"{low[at]:g} to {high[at]:g} for {part} {at}"
        raise contradiction(name, declared, f"{least[at]:g} to {most[at]:g}")
