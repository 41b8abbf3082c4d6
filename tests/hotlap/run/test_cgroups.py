"""The files are laid out as the kernel's cgroup-v1 and cgroup-v2 documents describe them."""

import os

import psutil
import pytest

from hotlap.run import cgroups, machine

V1_UNLIMITED = 9223372036854771712
V1_LIMITS = {
    "memory.limit_in_bytes": 4000,
    "memory.stat": "cache 2000\nrss 1\nshmem 1\ntotal_cache 2000\ntotal_rss 900\ntotal_shmem 100",
}
V2_LIMITS = {
    "memory.max": 4000,
    "memory.stat": "anon 900\nfile 2000\nshmem 100",
    "cpu.max": "250000 100000",
}
V1_QUOTA = {"cpu.cfs_quota_us": 250000, "cpu.cfs_period_us": 100000}
LIMITED = {
    "v1 container": (
        "4:memory:/docker/1f\n2:cpu,cpuacct:/docker/1f\n0::/",
        {"memory": V1_LIMITS, "cpu": V1_QUOTA},
    ),
    "v1 batch job": (
        "4:memory:/slurm/job/step\n3:cpuset:/other\n2:cpu,cpuacct:/slurm/job",
        {
            "memory/slurm/job/step": {"memory.limit_in_bytes": V1_UNLIMITED},
            "memory/slurm/job": V1_LIMITS,
            "memory/other": {"memory.limit_in_bytes": 1},
            "cpu/slurm/job": V1_QUOTA,
        },
    ),
    "v2 container": ("0::/", {".": V2_LIMITS}),
    "v2 service": (
        "0::/user.slice/a.scope",
        {"user.slice/a.scope": {"memory.max": "max"}, "user.slice": V2_LIMITS},
    ),
}
UNLIMITED = {
    "v1": (
        "4:memory:/\n2:cpu:/",
        {
            "memory": {"memory.limit_in_bytes": V1_UNLIMITED},
            "cpu": V1_QUOTA | {"cpu.cfs_quota_us": -1},
        },
    ),
    "v2": ("0::/", {".": {"memory.max": "max", "cpu.max": "max 100000"}}),
    "not Linux": (None, {}),
}


@pytest.fixture
def room_in(tmp_path, monkeypatch):
    """The bytes and cores that a machine of 9,000 bytes and 64 cores offers in these groups."""
    monkeypatch.setattr(cgroups, "_MEMBERSHIPS", tmp_path / "own")
    monkeypatch.setattr(cgroups, "_MOUNTS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    memory = psutil.virtual_memory()._replace(available=9000)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)

    def room_in(memberships, folders):
        if memberships:
            (tmp_path / "own").write_text(f"{memberships}\n")
        for folder, files in folders.items():
            (tmp_path / folder).mkdir(parents=True, exist_ok=True)
            for name, contents in files.items():
                (tmp_path / folder / name).write_text(f"{contents}\n")
        return machine.available_bytes(), machine.usable_cores()

    return room_in


@pytest.mark.parametrize("layout", LIMITED)
def test_a_run_fits_the_tightest_group_less_what_it_holds_beside_its_file_cache(room_in, layout):
    assert room_in(*LIMITED[layout]) == (3000, 3)


@pytest.mark.parametrize("layout", UNLIMITED)
def test_without_a_limit_a_run_has_the_whole_machine(room_in, layout):
    assert room_in(*UNLIMITED[layout]) == (9000, 64)
