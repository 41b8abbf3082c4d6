"""Running the two sides of a pair in turn, and a row of the table."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from typing import NamedTuple

from actors.emulators.bizhawk_install import FOLDER_VARIABLE
from hotlap.launch.ray_environment import DEEPEST_SOCKET_BYTES, private_ray_environment
from hotlap_core.storage.scratch import scratch_folder
from hotlap_core.transport.curve_keys import new_secret

CHECKOUT = Path(__file__).parent.parent
PEERS = CHECKOUT / ".venv-peers"
BIZHAWK = Path(folder) if (folder := os.environ.pop(FOLDER_VARIABLE, "")) else None
"""Taken out of the environment, where it would make BizHawk the emulator of every row."""
ROUNDS = 3
_MOST_SECONDS = 1800


def _spread(values):
    digits = 0 if median(values) >= 100 else 1
    middle = f"{median(values):,.{digits}f}"
    return f"{middle} ({min(values):,.{digits}f} to {max(values):,.{digits}f})"


class Row(NamedTuple):
    work: str
    ours: list[float]
    beside: str
    theirs: list[float]
    target: float | None
    less_is_better: bool = False

    HEADINGS = ("Work", "Hotlap", "Beside", "Its figure", "Ratio", "Target")

    def cells(self):
        ratio = (median(self.ours) / median(self.theirs)) ** (-1 if self.less_is_better else 1)
        target = (
            f"{self.target:g}, {'met' if ratio >= self.target else 'missed'}" if self.target else ""
        )
        ours, theirs = _spread(self.ours), _spread(self.theirs)
        return [self.work, ours, self.beside, theirs, f"{ratio:.2f}", target]


def note(text):
    print(text, file=sys.stderr, flush=True)


def command(*arguments):
    return [sys.executable, "-m", *map(str, arguments)]


def run_module(*arguments, cores=None, **options):
    """Returns what it prints. `cores` holds it, and all that it starts, to that many."""
    chosen = sorted(os.sched_getaffinity(0))[-cores:] if cores else None
    confine = (lambda: os.sched_setaffinity(0, chosen)) if chosen else None
    return subprocess.check_output(
        command(*arguments), text=True, timeout=_MOST_SECONDS, preexec_fn=confine, **options
    )


@contextlib.contextmanager
def peers_environment(folder="trainers"):
    """A peer's Ray is as private as Hotlap's own."""
    with scratch_folder(DEEPEST_SOCKET_BYTES) as home:
        path = os.pathsep.join(map(str, (PEERS / folder, CHECKOUT)))
        own = {"PYTHONPATH": path, "TMPDIR": home, "PYTHONWARNINGS": "ignore"}
        yield private_ray_environment(Path(home), new_secret()) | own


def run_peer(name, *arguments, cores=None, folder="trainers"):
    with peers_environment(folder) as environment:
        module = f"benchmarks.peers.{name}"
        printed = run_module(module, *arguments, cores=cores, env=environment)
    return json.loads(next(line for line in printed.splitlines() if line.startswith('{"')))


def in_turn(sides, figure):
    """Each side is a list of its possible settings, as calls. All are tried in the first round,
    and the one with the highest figure runs in the others. Returns each side's results."""
    best, results = {}, {name: [] for name in sides}
    for _ in range(ROUNDS):
        for name, calls in sides.items():
            tried = [(call, call()) for call in ([best[name]] if name in best else calls)]
            for _, result in tried:
                note(f"{name}: {result}")
            best[name], result = max(tried, key=lambda each: each[1][figure])
            results[name].append(result)
    return results
