"""A child process that cannot outlive this one, however this one dies."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from hotlap_core.processes import system

_KILL_SECONDS = 20.0


class Child:
    """If this process dies without closing it, a watchdog ends it and removes `scratch`.

    `grace_seconds` is the time between SIGTERM and SIGKILL, for a program that must tidy up.
    The other options are Popen's.
    """

    def __init__(
        self,
        command: list[str],
        grace_seconds: float = 0.0,
        scratch: Path | None = None,
        **options: Any,
    ) -> None:
        self._grace_seconds = grace_seconds
        watch = [sys.executable, "-I", "-S", system.__file__, str(grace_seconds)]
        watch += [str(scratch)] if scratch else []
        self._watchdog = system.start(watch, stdin=subprocess.PIPE, bufsize=0)
        assert self._watchdog.stdin
        try:
            self._process = system.start(command, **options)
        except OSError:
            self._end_watchdog()
            raise
        self.pid = self._process.pid
        self._watchdog.stdin.write(b"%d" % self.pid)

    def _end_watchdog(self) -> None:
        with self._watchdog:
            self._watchdog.kill()

    def exit_status(self) -> int | None:
        """None while it runs."""
        if (status := self._process.poll()) is not None:
            self.close()  # at once, before the system can give its number to another process
        return status

    def close(self) -> None:
        if self._watchdog.returncode is None:
            system.end_group(self.pid, self._grace_seconds, lambda: self._process.poll() is None)
            self._end_watchdog()
            self._process.wait(_KILL_SECONDS)
