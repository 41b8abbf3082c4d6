"""Private temporary folders whose paths are fit for Unix sockets and for Ray."""

import os
import tempfile

from hotlap_core.processes.system import WINDOWS

TEMPORARY_FOLDER_VARIABLES = ("TMPDIR", "TMP", "TEMP")
_SOCKET_PATH_BYTES = 103
_NAME_BYTES = len("/hotlap-12345678")


def scratch_folder(deepest_socket_bytes: int) -> tempfile.TemporaryDirectory[str]:
    """Only this user can enter it. The argument is the longest socket path below it."""
    parent = tempfile.gettempdir()
    if WINDOWS:  # Ray would pass the path through the code page
        parent = parent if parent.isascii() else os.environ["PROGRAMDATA"]
    elif len(os.fsencode(parent)) + _NAME_BYTES + deepest_socket_bytes > _SOCKET_PATH_BYTES:
        parent = "/tmp"
    return tempfile.TemporaryDirectory(prefix="hotlap-", dir=parent, ignore_cleanup_errors=True)
