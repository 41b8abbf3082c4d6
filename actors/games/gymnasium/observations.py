"""Turns a Gymnasium observation into a picture or a vector that the networks can read."""

from typing import Any, Literal

from gymnasium import spaces

from actors.games.environment import brief
from actors.games.gymnasium.nested_reader import NestedReader, nested_pictures
from actors.games.gymnasium.picture_reader import PictureReader, is_plain_picture, picture_axes
from actors.games.gymnasium.vector_reader import VectorReader
from hotlap_core.config.settings import ObservationKind, Ranges
from hotlap_core.errors import UserError

Reader = PictureReader | VectorReader | NestedReader
"""Its frames are always copies, since a game may write its next observation over the last."""
ReadAs = ObservationKind | Literal["by shape"] | None
"""None takes the space at its word: it is a picture only if it has bounds to scale it by."""


def reader_for(
    space: spaces.Space[Any],
    name: str,
    kind: ReadAs = None,
    ranges: Ranges | None = None,
) -> Reader:
    """A vector's ranges are only checked here: the network applies them."""
    if kind == "by shape":
        kind = "pictures" if picture_axes(space) or nested_pictures(space) else "vectors"
    if kind == "pictures" and nested_pictures(space):
        return NestedReader(space, name, ranges)
    if kind == "vectors" or not (kind or is_plain_picture(space)):
        reader = VectorReader(space, name)
        if ranges and (last := max(ranges)[0]) >= reader.scales.size:
            raise UserError(f"{name} has no value {last}. Correct observation_ranges.")
        return reader
    if not (isinstance(space, spaces.Box) and picture_axes(space)):
        raise UserError(
            f"{name}'s observations, {brief(space)}, do not have the shape of a picture. "
            "Drop --observations."
        )
    return PictureReader(space, name, ranges, checks_bounds=bool(kind))
