"""A lock that the system frees when its process dies, so that it is never stale."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from hotlap_core.errors import UserError


@contextlib.contextmanager
def file_lock(path: Path, wait_seconds: float, refusal: str) -> Iterator[None]:
    try:
        held = FileLock(path).acquire(wait_seconds)
    except Timeout:
        raise UserError(refusal) from None
    with held:
        yield
