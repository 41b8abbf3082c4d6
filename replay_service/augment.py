"""Varies the pictures in a batch, so that an agent learns more than its training tracks."""

import numpy as np

from hotlap_core.records import Mirroring
from hotlap_core.transport.messages import NO_ACTION
from replay_service.replay import Arrays

_KNOTS = np.linspace(0, 255, 9)
# More than the gap between knots, so that what was darker than its neighbour is often lighter.
_MOST_SHIFT = 56


def recolour(batches: Arrays, share: float, random: np.random.Generator) -> None:
    """Puts that share of the samples through a random tone curve, the same for all their frames."""
    frames = batches["frames"]
    for batch, sample in np.argwhere(random.random(batches["actions"].shape) < share):
        heights = _KNOTS + random.uniform(-_MOST_SHIFT, _MOST_SHIFT, len(_KNOTS))
        curve = np.interp(np.arange(256), _KNOTS, heights).clip(0, 255).astype(np.uint8)
        states = frames[batch, :, sample]
        # Several times quicker than indexing, which would widen every byte first.
        toned = states.tobytes().translate(curve.tobytes())
        states[:] = np.frombuffer(toned, np.uint8).reshape(states.shape)


def mirror(batches: Arrays, mirroring: Mirroring, random: np.random.Generator) -> None:
    """Swaps left and right in half the samples, in their states and in their actions."""
    opposite = np.array([*mirroring.actions, NO_ACTION])
    batch, sample = np.nonzero(random.random(batches["actions"].shape) < 0.5)
    frames, last_actions, actions = (batches[k] for k in ("frames", "last_actions", "actions"))
    if frames.dtype == np.uint8:
        frames[batch, :, sample] = frames[batch, :, sample, ..., ::-1]
    if mirroring.signs:
        batches.get("vectors", frames)[batch, :, sample] *= np.array(mirroring.signs, np.float32)
    last_actions[batch, :, sample] = opposite[last_actions[batch, :, sample]]
    actions[batch, sample] = opposite[actions[batch, sample]]
