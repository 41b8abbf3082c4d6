"""A private X display that draws nowhere. EmuHawk has no headless mode."""

import contextlib
import os
import secrets
import select
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from actors.emulators.base import EmulatorLost
from hotlap_core.processes.child import Child

_START_SECONDS, _TIDY_SECONDS = 20.0, 5.0


def _write_authority(path: Path) -> None:
    """An Xauthority entry for any host and display. It keeps other users off the display."""
    fields = (b"", b"", b"MIT-MAGIC-COOKIE-1", secrets.token_bytes(16))
    path.write_bytes(b"\xff\xff" + b"".join(struct.pack(">H", len(f)) + f for f in fields))


@contextlib.contextmanager
def virtual_display(private_folder: Path, log: IO[bytes]) -> Iterator[dict[str, str]]:
    """Yields the environment variables that lead a program to it."""
    authority = private_folder / "Xauthority"
    _write_authority(authority)
    with contextlib.ExitStack() as stack:
        reader, writer = os.pipe()
        stack.callback(os.close, reader)
        # It picks a free display number and writes it to the pipe when it is ready.
        command = ["Xvfb", "-displayfd", str(writer), "-auth", str(authority), "-nolisten", "tcp"]
        command += ["-screen", "0", "640x480x24"]
        try:
            child = Child(command, _TIDY_SECONDS, pass_fds=[writer], stdout=log, stderr=log)
            stack.callback(child.close)
        finally:
            os.close(writer)
        ready, _, _ = select.select([reader], [], [], _START_SECONDS)
        number = os.read(reader, 16).decode().strip() if ready else ""
        if not number:
            raise EmulatorLost("Xvfb did not start")
        yield {"DISPLAY": f":{number}", "XAUTHORITY": str(authority)}
