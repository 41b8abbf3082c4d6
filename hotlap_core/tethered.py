"""Starts a program that dies with this process, however this process dies."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

_PR_SET_PDEATHSIG = 1
_EXIT_SECONDS = 5.0


@contextlib.contextmanager
def tethered(command: list[str], gently: bool = False, **options: Any) -> Iterator[Any]:
    """`gently` ends it with SIGTERM, for a program that has files to remove."""
    if sys.platform == "linux":
        number = signal.SIGTERM if gently else signal.SIGKILL
        # Not preexec_fn, which can deadlock in the copy of a process that has threads.
        shim = [sys.executable, "-I", "-S", __file__, str(os.getpid()), str(number.value)]
        command = [*shim, *command]
        # In a session of its own, Ctrl-C does not reach it before the run has saved.
        options["start_new_session"] = True
    # Linux sends that signal when the starting thread ends, so it gets a thread that lives as long.
    with ThreadPoolExecutor(1) as starter:
        start = partial(subprocess.Popen, command, stdin=subprocess.DEVNULL, **options)
        process = starter.submit(start).result()
        try:
            yield process
        finally:
            if gently:
                process.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_EXIT_SECONDS)
            process.kill()
            process.wait(_EXIT_SECONDS)


def _become(parent: str, death_signal: str, *command: str) -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that is inherited
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(death_signal))
    if os.getppid() == int(parent):  # or it died before the line above
        os.execvp(command[0], command)


if __name__ == "__main__":
    _become(*sys.argv[1:])
