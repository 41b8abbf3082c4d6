"""Writes a file so that a reader, or a crash, finds the old one or the new one and never a part."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def drafted(path: Path) -> Iterator[BinaryIO]:
    """One writer at a time: the draft's name is fixed, so that a killed writer's is reused."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, text: str) -> None:
    with drafted(path) as file:
        file.write(text.encode())
