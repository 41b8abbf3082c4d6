"""Reads numbers and discrete states, alone or in a Tuple or Dict, as one vector."""

from collections.abc import Collection
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from actors.games.environment import Frame, brief
from actors.games.gymnasium.declared_space import LARGEST_BOUND, as_numbers, contradiction
from actors.games.gymnasium.nested_spaces import Keys, parts_of, place_of, value_at
from hotlap_core.errors import UserError

MOST_VALUES = 65_536
HANDY_BOUNDS = 1, 32
"""Values seldom come near their bounds, so dividing by a modest one would only make them faint."""
_NUMBERS = spaces.Box, spaces.Discrete, spaces.MultiBinary, spaces.MultiDiscrete
_LARGEST_VALUE = np.finfo(np.float32).max


class VectorReader:
    """Discrete values become one-hot, and very large or small ones are divided by their bound."""

    def __init__(self, space: spaces.Space[Any], name: str, skipped: Collection[Keys] = ()) -> None:
        self._name = name
        self._parts = [
            (keys, place_of(keys), part) for keys, part in parts_of(space) if keys not in skipped
        ]
        for keys, place, part in self._parts or [((), "", space)]:
            if not (isinstance(part, _NUMBERS) and spaces.flatdim(part)):
                fix = " Drop that key with gymnasium.wrappers.FilterObservation." * bool(keys)
                raise UserError(
                    f"{name} has {type(part).__name__} observations{place}, and Hotlap reads only "
                    f"numbers, discrete states and pictures.{fix}"
                )
        if (size := sum(spaces.flatdim(part) for *_, part in self._parts)) > MOST_VALUES:
            raise UserError(
                f"{name}'s observations are not one picture and have {size:,} values, and Hotlap "
                f"reads vectors of up to {MOST_VALUES:,}."
            )
        flat: list[Any] = [spaces.flatten_space(part) for _, _, part in self._parts]
        low = np.concatenate([each.low for each in flat], dtype=float)
        high = np.concatenate([each.high for each in flat], dtype=float)
        self.bounds = low, high
        sizes = np.maximum(abs(low), abs(high))
        awkward = (sizes > 0) & (sizes <= LARGEST_BOUND) & (sizes != sizes.clip(*HANDY_BOUNDS))
        self.scales = (1 / np.where(awkward, sizes, 1)).astype(np.float32)
        self.space = spaces.Box(-np.inf, np.inf, (size,), np.float32)
        self._plain_layout = ((size,), space.dtype) if isinstance(space, spaces.Box) else None
        """Of an array that needs no more checks. They would slow a game as fast as Banana."""

    def _part_values(self, observation: Any, keys: Keys, place: str, part: Any) -> NDArray[Any]:
        value = value_at(observation, keys, self._name)
        numbers = as_numbers(value, part.shape, self._name, place).ravel()
        if isinstance(part, spaces.Box | spaces.MultiBinary):
            return numbers
        counts = np.ravel(part.n if isinstance(part, spaces.Discrete) else part.nvec).tolist()
        one_hot, first = np.zeros(sum(counts), np.float32), 0
        starts = np.ravel(part.start).tolist()
        for number, start, count in zip(numbers.tolist(), starts, counts, strict=True):
            if not (0 <= number - start < count and number == int(number)):
                raise contradiction(self._name, f"{brief(part)}{place}", brief(value))
            one_hot[first + int(number) - start] = 1
            first += count
        return one_hot

    def values(self, observation: Any) -> NDArray[Any]:
        """Flat, and not yet scaled."""
        is_array = isinstance(observation, np.ndarray)
        if is_array and (observation.shape, observation.dtype) == self._plain_layout:
            return observation  # type: ignore[no-any-return]
        if len(self._parts) == 1:
            return self._part_values(observation, *self._parts[0])
        return np.concatenate([self._part_values(observation, *each) for each in self._parts])

    def read(self, observation: Any) -> Frame:
        values = self.values(observation)
        # Or the cast below would print a warning before the error.
        fits = values.itemsize <= 4 or abs(values).max() <= _LARGEST_VALUE
        if fits:
            frame: Frame = np.multiply(values, self.scales, dtype=np.float32)
            if np.isfinite(frame).all():
                return frame
        at = int(abs(values).argmax())
        raise UserError(
            f"{self._name} gave an observation that is not finite as a float32: value {at} is "
            f"{values[at]:g}."
        )
