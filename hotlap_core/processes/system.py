"""All that depends on the operating system in starting and ending a process.

Run as a script, this is a child's watchdog. So it imports nothing of Hotlap's.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

POSIX = sys.platform != "win32"


def start(command: list[str], **options: Any) -> "subprocess.Popen[bytes]":
    """In a process group of its own, so that Ctrl-C reaches only the command, which saves first."""
    with contextlib.ExitStack() as stack:
        if POSIX:  # a child would inherit the signals that this thread has blocked
            blocked = signal.pthread_sigmask(signal.SIG_SETMASK, ())
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, blocked)
        options = {"stdin": subprocess.DEVNULL} | options
        return subprocess.Popen(command, start_new_session=True, **options)


def end_group(leader: int, grace_seconds: float, is_running: Callable[[], bool]) -> None:
    """Sends the leader SIGTERM, if it has any grace, and then kills it with all that it started."""
    with contextlib.suppress(OSError):
        if is_running() and (grace_seconds or not POSIX):
            os.kill(leader, signal.SIGTERM)
    deadline = time.monotonic() + grace_seconds
    while POSIX and is_running() and time.monotonic() < deadline:
        time.sleep(0.01)
    if POSIX:
        with contextlib.suppress(OSError):
            os.killpg(leader, signal.SIGKILL)


def _exists(pid: int) -> bool:
    with contextlib.suppress(OSError):
        return not POSIX or os.getpgid(pid) == pid
    return False


def _watch(grace_seconds: str, *leftover_folders: str) -> None:
    """The system closes its standard input however the parent dies, `kill -9` included."""
    if told := sys.stdin.read():
        end_group(int(told), float(grace_seconds), lambda: _exists(int(told)))
    for folder in leftover_folders:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _watch(*sys.argv[1:])
