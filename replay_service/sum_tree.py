"""Draws leaves in proportion to their weights."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# A wide tree has few levels, and NumPy's cost is per level far more than per element.
_FAN_OUT = 32


class SumTree:
    def __init__(self, size: int) -> None:
        self._levels: list[NDArray[np.float64]] = []
        while size > 1 or not self._levels:
            size = -(-size // _FAN_OUT)
            self._levels.append(np.zeros((size, _FAN_OUT)))
        self.leaves = self._levels[0].reshape(-1)

    @property
    def total(self) -> float:
        return float(self._levels[-1].sum())

    @property
    def size_bytes(self) -> int:
        return sum(level.nbytes for level in self._levels)

    def set(self, indices: NDArray[np.int64], weights: NDArray[Any]) -> None:
        self.leaves[indices] = weights
        for below, above in zip(self._levels, self._levels[1:], strict=False):
            indices = np.unique(indices // _FAN_OUT)
            # Summed afresh, since adding differences would drift over days.
            above.reshape(-1)[indices] = below[indices].sum(axis=1)

    def find(self, shares: NDArray[np.float64]) -> NDArray[np.int64]:
        """The leaf at each share of the total. Rounding never yields one of zero weight."""
        remaining = shares * self.total
        nodes = np.zeros(len(shares), np.int64)
        each = np.arange(len(shares))
        for level in reversed(self._levels):
            running = level[nodes].cumsum(axis=1)
            remaining = np.minimum(remaining, np.nextafter(running[:, -1], 0))
            child = (running > remaining[:, None]).argmax(axis=1)
            remaining -= np.where(child > 0, running[each, child - 1], 0)
            nodes = nodes * _FAN_OUT + child
        return nodes
