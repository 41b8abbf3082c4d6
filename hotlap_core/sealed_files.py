"""A checkpoint's files. Each name ends in the CRC-32 of the contents, so that damage shows."""

import os
import zlib
from pathlib import Path

from hotlap_core.errors import RunError

SUFFIX = ".safetensors"


def _seal(contents: bytes) -> str:
    return f"-{zlib.crc32(contents):08x}{SUFFIX}"


def write_sealed(folder: Path, stem: str, contents: bytes) -> str:
    """Returns the name. The file is whole or absent, and after `flush` it outlasts a power cut."""
    name = stem + _seal(contents)
    draft = folder / f"{stem}-{os.getpid()}.draft"
    try:
        draft.write_bytes(contents)
        draft.replace(folder / name)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise RunError(f"Cannot save to {folder}: {error.strerror}.") from error
    return name


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def is_whole(path: Path) -> bool:
    try:
        return path.name.endswith(_seal(path.read_bytes()))
    except FileNotFoundError:
        return False
