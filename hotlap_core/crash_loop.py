"""Tells a fault that is worth recovering from apart from one that will only repeat."""

import time
from collections import deque

from hotlap_core.errors import RunError

MOST_FAULTS = 5
WINDOW_SECONDS = 300.0


class CrashLoop:
    def __init__(self, what: str) -> None:
        self._what = what
        self._faults: deque[tuple[float, str]] = deque(maxlen=MOST_FAULTS)

    def note(self, cause: object) -> None:
        """Raises RunError, with the first cause, once faults come too thick."""
        self._faults.append((time.monotonic(), str(cause)))
        first_at, first_cause = self._faults[0]
        if len(self._faults) == MOST_FAULTS and time.monotonic() - first_at < WINDOW_SECONDS:
            raise RunError(f"{self._what} keeps failing. The first time: {first_cause}")
