"""A head and one worker for a long while, with a full replay: memory, descriptors and speed.

python -m benchmarks.soak [MINUTES]

Actors use the BizHawk in HOTLAP_BIZHAWK, if it is set.
"""

import contextlib
import random
import statistics
import sys
import tempfile
import time
import zlib
from pathlib import Path

import psutil

from benchmarks.host import Host, code_in, wait_for
from hotlap.cluster.addresses import free_port

CAPACITY = 10_000
SAMPLE_SECONDS = 5
YARDSTICK_BYTES = bytes(random.Random(0).choices(range(64), k=10**6))
SPELLS = 6
# Beside the daemons and Ray's own processes, by the start of a process's name.
GROUPS = {
    "ray::Actor": "Actors",
    "mono": "EmuHawk",
    "ray::Learner": "Learner",
    "ray::ReplayServ": "Replay",
    "prometheus": "Prometheus",
}


def group_of(process):
    if "hotlap.cluster.daemon" in process.cmdline():
        return "Daemons"
    return next(
        (group for start, group in GROUPS.items() if process.name().startswith(start)), "Ray"
    )


def yardstick():
    """MB a second of processor time on fixed work. A virtual machine's own speed drifts."""
    began = time.thread_time()
    zlib.compress(YARDSTICK_BYTES)
    return len(YARDSTICK_BYTES) / 1e6 / (time.thread_time() - began)


def sample(hosts):
    readings = {"Yardstick": yardstick()}
    readings |= {f"{group} MB": 0.0 for group in ("Daemons", *GROUPS.values(), "Ray")}
    readings["Descriptors"] = 0
    for process in (each for host in hosts for each in host.processes()):
        with contextlib.suppress(psutil.NoSuchProcess):
            readings[f"{group_of(process)} MB"] += process.memory_info().rss / 1e6
            readings["Descriptors"] += process.num_fds()
    return readings


def watch(hosts, minutes):
    head, columns = hosts[0], list(sample(hosts))
    print(f"| Minutes | Steps/s | {' | '.join(columns)} |\n|---|{'---:|' * (len(columns) + 1)}")
    for spell in range(SPELLS):
        began, steps, samples = time.monotonic(), head.last_status()["env_steps"], []
        while time.monotonic() - began < minutes * 60 / SPELLS:
            samples.append(sample(hosts))
            time.sleep(SAMPLE_SECONDS)
        speed = (head.last_status()["env_steps"] - steps) / (time.monotonic() - began)
        medians = [statistics.median(each[column] for each in samples) for column in columns]
        cells = " | ".join(f"{value:,.0f}" for value in (speed, *medians))
        span = f"{spell * minutes / SPELLS:g}-{(spell + 1) * minutes / SPELLS:g}"
        print(f"| {span} | {cells} |", flush=True)


def main(minutes):
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        head, worker = hosts = [Host(folder / name) for name in ("head", "worker")]
        for host in hosts:
            stack.callback(host.cluster, "down")
        flags = ["--run", folder / "run", "--replay-capacity", CAPACITY, "--actors", 1]
        # Evaluation takes an actor away for a race at a time, which would blur the speed.
        flags += ["--evaluation-share", 0, "--listen", f"127.0.0.1:{free_port('127.0.0.1', 27870)}"]
        output = head.cluster("up", *flags)
        print(output.splitlines()[0])
        worker.cluster("join", code_in(output), "--actors", 1)
        wait_for(lambda: head.last_status()["env_steps"] > CAPACITY, 900)
        watch(hosts, minutes)
        restarts = [machine["restarts"] for machine in head.last_status()["machines"]]
        print(f"\nRestarts: {sum(sum(each.values()) for each in restarts)}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 30)
