"""Reads a Dict or Tuple that holds pictures, as one picture and one vector."""

from typing import Any

import numpy as np
from gymnasium import spaces

from actors.games.environment import Observation
from actors.games.gymnasium.nested_spaces import Keys, parts_of
from actors.games.gymnasium.picture_reader import PictureReader, picture_axes
from actors.games.gymnasium.vector_reader import VectorReader
from hotlap_core.config.settings import Ranges
from hotlap_core.errors import UserError


def nested_pictures(space: spaces.Space[Any]) -> dict[Keys, Any]:
    return {keys: part for keys, part in parts_of(space) if keys and picture_axes(part)}


class NestedReader:
    """Pictures take the first one's size, and become its further planes.

    Ranges number all those planes first, and then the vector's values.
    """

    def __init__(self, space: spaces.Space[Any], name: str, ranges: Ranges | None) -> None:
        pictures, planes, size = nested_pictures(space), 0, None
        self.pictures: list[PictureReader] = []
        for keys, part in pictures.items():
            count = len(PictureReader(part, name, None, True).bounds[0])
            own = [(at - planes, *ends) for at, *ends in ranges or () if 0 <= at - planes < count]
            self.pictures.append(PictureReader(part, name, own, True, keys, size))  # type: ignore[arg-type]
            planes, size = planes + count, self.pictures[0].space.shape[-2:]
        sides = self.pictures[0].space.shape[-2:]
        shape = (planes, *sides) if planes > 1 else sides
        self._picture_space = spaces.Box(0, 255, shape, np.uint8)
        has_rest = len(list(parts_of(space))) > len(pictures)
        self.vector = VectorReader(space, name, skipped=pictures) if has_rest else None
        self.space: spaces.Space[Any] = self._picture_space
        if self.vector:
            self.space = spaces.Dict(picture=self._picture_space, vector=self.vector.space)
        values = self.vector.scales.size if self.vector else 0
        if ranges and (last := max(ranges)[0]) >= planes + values:
            raise UserError(f"{name} has no channel or value {last}. Correct observation_ranges.")
        self.values = self.pictures[0].values

    def read(self, observation: Any) -> Observation:
        shape = self._picture_space.shape
        planes = [each.read(observation).reshape(-1, *shape[-2:]) for each in self.pictures]
        picture = np.concatenate(planes).reshape(shape)
        if not self.vector:
            return picture
        return {"picture": picture, "vector": self.vector.read(observation)}
