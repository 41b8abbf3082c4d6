"""The limits of Linux's control groups, v1 and v2, as a container or a batch scheduler sets them.

A process sees the whole machine's cores and memory, but is held to every group that it is inside.
"""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path

_MEMBERSHIPS = Path("/proc/self/cgroup")
_MOUNTS = Path("/sys/fs/cgroup")
# The memory in use, without the file cache that the kernel gives back. v2's names, then v1's.
_HELD = ("anon", "shmem"), ("total_rss", "total_shmem")


def _groups(controller: str) -> Iterator[tuple[Path, bool]]:
    """Each one's folder, and whether it is v1. A container mounts its own group as the top one."""
    with contextlib.suppress(OSError):
        for line in _MEMBERSHIPS.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if is_v1 := controller in controllers.split(","):
                mount = _MOUNTS / controller
            elif controllers:
                continue
            else:
                mount = _MOUNTS
            own = Path(name.lstrip("/"))
            yield from ((mount / each, is_v1) for each in (own, *own.parents))


def spare_bytes() -> Iterator[int]:
    """What each group that limits memory has left."""
    for folder, is_v1 in _groups("memory"):
        with contextlib.suppress(OSError, ValueError):  # v2 writes "max" for no limit
            limit = int((folder / ("memory.limit_in_bytes" if is_v1 else "memory.max")).read_text())
            yield max(0, limit - _held_bytes(folder, is_v1))


def _held_bytes(folder: Path, is_v1: bool) -> int:
    with contextlib.suppress(OSError):
        counts = map(str.split, (folder / "memory.stat").read_text().splitlines())
        return sum(int(count) for name, count in counts if name in _HELD[is_v1])
    return 0


def allowed_cores() -> Iterator[int]:
    """The quota of each group that limits CPU time, rounded up to whole cores."""
    for folder, is_v1 in _groups("cpu"):
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if is_v1 else ("cpu.max",)
        with contextlib.suppress(OSError, ValueError):
            quota, period = map(int, " ".join((folder / f).read_text() for f in files).split())
            if quota > 0:  # v1 writes -1 for no limit
                yield math.ceil(quota / period)
