"""A Gymnasium action space as one numbered choice, and its masks as the numbers allowed."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from actors.games.environment import Mask, brief
from hotlap_core.errors import UserError

MOST_ACTIONS = 1024
# In Gymnasium's mask for a MultiBinary space, 0 and 1 fix a button and this leaves it free.
_EITHER = 2


def _options(space: spaces.Space[Any], name: str) -> list[range]:
    """The values of each separate choice in the space."""
    if isinstance(space, spaces.Discrete):
        return [range(int(space.start), int(space.start) + int(space.n))]
    if isinstance(space, spaces.MultiBinary):
        return [range(2)] * math.prod(space.shape)
    if isinstance(space, spaces.MultiDiscrete):
        pairs = zip(space.start.ravel().tolist(), space.nvec.ravel().tolist(), strict=True)
        return [range(start, start + count) for start, count in pairs]
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = space.values() if isinstance(space, spaces.Dict) else space
        return [each for part in parts for each in _options(part, name)]
    raise UserError(
        f"{name}'s actions include {brief(space)}, and DQN needs Discrete, MultiDiscrete or "
        "MultiBinary ones. Wrap the game in gymnasium.wrappers.DiscretizeAction."
    )


def _assemble(space: spaces.Space[Any], values: Iterator[int]) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _assemble(part, values) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_assemble(part, values) for part in space)
    if not (shape := space.shape):
        return next(values)
    return np.fromiter(values, space.dtype, math.prod(shape)).reshape(shape)


def _numbers_in(mask: Any) -> list[Any]:
    if isinstance(mask, dict):
        mask = list(mask.values())
    if isinstance(mask, list | tuple):
        return [each for part in mask for each in _numbers_in(part)]
    return list(np.ravel(mask).tolist())


class Actions:
    """Several choices are taken as their combinations, in which the last varies fastest."""

    def __init__(self, space: spaces.Space[Any], name: str) -> None:
        self._space, self._name = space, name
        options = _options(space, name)
        sizes = [len(each) for each in options]
        self.count = math.prod(sizes)
        if self.count > MOST_ACTIONS or not sizes:
            raise UserError(
                f"{name}'s actions, {brief(space)}, make {self.count:,} choices, and Hotlap takes "
                f"up to {MOST_ACTIONS:,}. Wrap the game in a gymnasium.ActionWrapper whose "
                "Discrete actions are the useful ones."
            )
        picks = np.array(list(np.ndindex(*sizes)))
        self._values = (picks + [each.start for each in options]).tolist()
        self._places = picks + np.cumsum([0, *sizes[:-1]])
        """Of each action's values, in a mask that has one entry for each value of each choice."""
        self._entries = sum(sizes)
        self._is_one_choice = isinstance(space, spaces.Discrete)
        self._mask_fixes_buttons = False
        self.names = [f"action {','.join(map(str, each))}" for each in self._values]

    def for_game(self, action: int) -> Any:
        if self._is_one_choice:
            return self._values[action][0]
        return _assemble(self._space, iter(self._values[action]))

    def _button_pairs(self, entries: list[Any]) -> list[bool]:
        """From one entry a button, whether it may be released and whether it may be pressed."""
        self._mask_fixes_buttons |= _EITHER in entries
        if self._mask_fixes_buttons:
            return [may for each in entries for may in (each != 1, each != 0)]
        if not all(isinstance(each, bool) for each in entries):
            raise UserError(
                f"{self._name}'s action mask, {brief(entries)}, could mean that a button may be "
                "pressed or that it must be. Give it dtype bool, with True for may."
            )
        return [may for each in entries for may in (True, each)]

    def allowed(self, mask: Any) -> Mask:
        """Never empty: like Gymnasium's `sample`, it falls back on the first action."""
        if mask is None:
            return np.ones(self.count, bool)
        if isinstance(mask, dict) and isinstance(self._space, spaces.Dict):
            mask = [mask.get(key) for key in self._space]
        entries = _numbers_in(mask)
        if isinstance(self._space, spaces.MultiBinary) and 2 * len(entries) == self._entries:
            entries = self._button_pairs(entries)
        if len(entries) not in (self._entries, self.count) or not set(entries) <= {0, 1}:
            raise UserError(
                f"{self._name}'s action mask is {brief(mask)}, but its actions, "
                f"{brief(self._space)}, need {self._entries} values of 0 or 1. Correct the mask, "
                "or pass --no-action-masks."
            )
        allowed: Mask = np.array(entries, bool)
        if len(entries) == self._entries:
            allowed = np.asarray(allowed[self._places].all(axis=1))
        allowed[0] |= not allowed.any()
        return allowed
