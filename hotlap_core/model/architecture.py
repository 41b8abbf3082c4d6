"""All that tells one Q network from another. It is stored beside the weights."""

import math
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from hotlap_core.config.settings import AnyNetwork, Ranges
from hotlap_core.records import ButtonSet, Record


class EncoderShape(Record):
    """What is known of a torch encoder without running its code."""

    features: int
    arrays: dict[str, tuple[int, ...]] = Field(repr=False)
    """Its parameters and buffers."""


class Architecture(Record):
    network: AnyNetwork
    encoder: EncoderShape | None = None
    """Unless the network is one of the built-in layouts."""
    frame_shape: Annotated[tuple[int, ...], Field(min_length=1, max_length=3)]
    """A vector of float32, a grey picture of bytes, or the planes of a colour one."""
    vector_size: int = 0
    """Of the float32 vector that comes with each picture, if one does."""
    actions: int
    buttons: list[ButtonSet] | None = None
    """Of each action of a race. Weights of format 1 do not say."""
    last_action: bool = True
    dueling: bool = True
    noisy: bool = False
    atoms: int | None = None
    value_limit: float | None = None
    """A distribution's atoms are evenly spaced from minus this to plus this."""
    observation_ranges: Ranges | None = None
    """As in the settings. A picture comes scaled by them, and the network scales a vector."""
    pads_pictures: bool = False
    """Whether a picture is padded to fit the strides. Otherwise its last few lines go unseen."""
    centre_pictures: bool = False
    """Whether the first convolution reads pixels from -2 to 2, and not from 0 to 1."""
    action_masks: bool = False
    """Whether each frame comes with the actions that are allowed in it."""

    @property
    def sees_pictures(self) -> bool:
        return len(self.frame_shape) > 1

    @property
    def stacked_frames(self) -> int:
        return 4 if self.sees_pictures else 1

    @property
    def frame_dtype(self) -> np.dtype[Any]:
        return np.dtype(np.uint8 if self.sees_pictures else np.float32)

    @property
    def frame_bytes(self) -> int:
        return math.prod(self.frame_shape) * self.frame_dtype.itemsize

    @property
    def state_shape(self) -> tuple[int, ...]:
        """As an encoder reads it: a vector, or the planes of all the stacked frames."""
        if not self.sees_pictures:
            return self.frame_shape
        return self.stacked_frames * math.prod(self.frame_shape[:-2]), *self.frame_shape[-2:]

    @property
    def mask_bytes(self) -> int:
        """A mask is sent and stored as one bit an action."""
        return math.ceil(self.actions / 8) * self.action_masks
