"""The parts of a Dict or Tuple space, each with the keys that lead to it."""

import functools
import operator
from collections.abc import Iterator
from typing import Any

from gymnasium import spaces

from actors.games.environment import brief
from actors.games.gymnasium.declared_space import contradiction

Keys = tuple[str | int, ...]


def parts_of(space: spaces.Space[Any], keys: Keys = ()) -> Iterator[tuple[Keys, spaces.Space[Any]]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from parts_of(part, (*keys, key))
    else:
        yield keys, space


def place_of(keys: Keys) -> str:
    return f" at {''.join(f'[{key!r}]' for key in keys)}" if keys else ""


def value_at(observation: Any, keys: Keys, name: str) -> Any:
    try:
        return functools.reduce(operator.getitem, keys, observation)
    except (LookupError, TypeError):
        raise contradiction(name, f"a value{place_of(keys)}", brief(observation)) from None
