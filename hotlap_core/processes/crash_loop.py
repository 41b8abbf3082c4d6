"""Tells a fault that is worth recovering from apart from one that will only repeat."""

from hotlap_core.errors import RunError

MOST_FAULTS = 5
PROGRESS_STEPS = 256
"""An actor or an emulator that has played this many since its last fault was working."""


class CrashLoop:
    """Counts faults with no progress between them, however far apart they are in time."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._causes: list[str] = []

    def note_fault(self, cause: object) -> None:
        """Raises RunError, with the first cause, once there are too many."""
        self._causes.append(str(cause))
        if len(self._causes) >= MOST_FAULTS:
            raise RunError(f"{self._what} keeps failing. The first time: {self._causes[0]}")

    def note_progress(self) -> None:
        self._causes.clear()
