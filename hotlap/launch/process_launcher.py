"""Each role as a plain process, for machines without Ray."""

import sys
from pathlib import Path

from hotlap.launch.launcher import ExitReason, Launcher
from hotlap.launch.python_child import PythonChild, read_plan, reporting_failure, write_plan
from hotlap.launch.roles import serve
from hotlap_core.transport.role import Plan


class ProcessLauncher(Launcher):
    def __init__(self, scratch: Path, log: Path) -> None:
        self._scratch, self._log = scratch, log
        self._children: dict[str, PythonChild] = {}

    def set_plan(self, plan: Plan) -> None:
        write_plan(self._scratch, plan)

    def start(self, name: str, node: str) -> None:
        self._children[name] = PythonChild([__name__, name], self._scratch, self._log)

    def stop(self, name: str) -> None:
        if child := self._children.pop(name, None):
            child.close()

    def exits(self) -> dict[str, ExitReason]:
        reasons = {name: child.exit_reason(name) for name, child in self._children.items()}
        return {name: reason for name, reason in reasons.items() if reason}

    def close(self) -> None:
        for child in self._children.values():
            child.close()


if __name__ == "__main__":
    with reporting_failure(sys.argv[1]):
        serve(read_plan(), sys.argv[1])
