"""Draws leaves in proportion to their weights."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

# NumPy's cost is per level far more than per element. So the tree is wide, and it stops at a top
# that is still quick to sum for each draw.
_FAN_OUT = 32
_MOST_TOP_NODES = 4096


class SumTree:
    def __init__(self, size: int) -> None:
        self._levels: list[NDArray[np.float64]] = []
        while size > _MOST_TOP_NODES or not self._levels:
            size = -(-size // _FAN_OUT)
            self._levels.append(np.zeros((size, _FAN_OUT)))
        self._top = np.zeros(size)
        self.leaves = self._levels[0].reshape(-1)

    @property
    def total(self) -> float:
        return float(self._top.sum())

    @property
    def size_bytes(self) -> int:
        return sum(level.nbytes for level in (*self._levels, self._top))

    def set(self, indices: NDArray[np.int64], weights: NDArray[Any]) -> None:
        self.leaves[indices] = weights
        for below, above in pairwise([*self._levels, self._top]):
            indices = indices // _FAN_OUT
            if len(indices) > len(below):  # as when a whole replay's priorities are loaded
                indices = np.arange(len(below))
            # Summed afresh, since adding differences would drift over days.
            above.reshape(-1)[indices] = below[indices].sum(axis=1)

    def find(self, shares: NDArray[np.float64]) -> NDArray[np.int64]:
        """The leaf at each share of the total. Rounding never yields one of zero weight."""
        running = self._top.cumsum()
        remaining = np.minimum(shares * running[-1], np.nextafter(running[-1], 0))
        nodes: NDArray[np.int64] = running.searchsorted(remaining, side="right")
        remaining -= np.where(nodes > 0, running[nodes - 1], 0)
        each = np.arange(len(shares))
        for level in reversed(self._levels):
            running = level[nodes].cumsum(axis=1)
            remaining = np.minimum(remaining, np.nextafter(running[:, -1], 0))
            child = (running > remaining[:, None]).argmax(axis=1)
            remaining -= np.where(child > 0, running[each, child - 1], 0)
            nodes = nodes * _FAN_OUT + child
        return nodes
