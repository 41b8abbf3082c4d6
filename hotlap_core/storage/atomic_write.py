"""Writes a file so that a reader, or a crash, finds the old one or the new one and never a part."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def atomic_file(path: Path, sync: bool = True, tag: str = "") -> Iterator[BinaryIO]:
    """Writers that overlap each need a `tag`. Without one, a killed writer's draft is reused."""
    draft = path.with_name(f".{path.name}{tag}.draft")
    try:
        with draft.open("wb") as file:
            yield file
            if sync:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, contents: str | bytes, sync: bool = True) -> None:
    with atomic_file(path, sync) as file:
        file.write(contents.encode() if isinstance(contents, str) else contents)


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
