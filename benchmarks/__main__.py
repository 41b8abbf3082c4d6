"""Measures the rows of docs/performance.md, and writes them to build/bench.md.

python -m benchmarks [ROW...]
"""

import importlib
import platform
import re
import sys
import time
from importlib.metadata import distributions, version
from importlib.util import find_spec
from pathlib import Path

import psutil

from benchmarks.measuring import CHECKOUT, PEERS, Row, note
from hotlap.run.machine import usable_cores
from hotlap.terminal.output import markdown_table
from hotlap_core.errors import UserError, match_name
from learner.devices import describe_device

USUAL = {
    "nature": "trainers",
    "banana": "trainers",
    "actor": "acting",
    "replay": "replay_load",
    "updates": "updates",
    "waits": "waits",
}
"""By name, the module that has a function of that name. It yields Rows, or text."""
ON_REQUEST = {"ideas": "own_ideas", "ram": "finishing", "finish": "finishing", "tune": "finishing"}
_PEERS_PARTS = ("stable_baselines3", "torchrl", "torch")


def _machine():
    facts = Path("/proc/cpuinfo")
    named = facts.exists() and re.search(r"model name\s*: (.*)", facts.read_text())
    versions = [f"{name} {version(name)}" for name in ("torch", "numpy", "ray") if find_spec(name)]
    peers = distributions(path=list(map(str, PEERS.glob("*"))))
    named_peers = (f"{each.name} {each.version}" for each in peers if each.name in _PEERS_PARTS)
    return (
        f"{named[1] if named else platform.machine()}, {usable_cores()} cores, "
        f"{psutil.virtual_memory().total / 1e9:.0f} GB, {describe_device('auto', 'cpu')}; "
        f"Python {platform.python_version()}, {', '.join(versions)}. "
        f"Peers: {', '.join(sorted(named_peers)) or 'none'}."
    )


def main(names):
    modules, began, results = USUAL | ON_REQUEST, time.monotonic(), []
    for name in [match_name("row", each, modules) for each in names or USUAL]:
        for result in getattr(importlib.import_module(f"benchmarks.{modules[name]}"), name)():
            note(" | ".join(result.cells()) if isinstance(result, Row) else result)
            results.append(result)
    rows = [each.cells() for each in results if isinstance(each, Row)]
    parts = [_machine(), rows and markdown_table(list(Row.HEADINGS), rows)]
    parts += [each for each in results if isinstance(each, str)]
    parts.append(f"Medians and ranges. It took {(time.monotonic() - began) / 60:.0f} minutes.")
    page = "\n\n".join(filter(None, parts)) + "\n"
    (CHECKOUT / "build").mkdir(exist_ok=True)
    (CHECKOUT / "build/bench.md").write_text(page, encoding="utf-8")
    print(page, end="")


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except UserError as error:
        sys.exit(str(error))
