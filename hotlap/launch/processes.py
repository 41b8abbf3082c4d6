"""Each role as a plain process, for machines without Ray."""

import os
import sys
from pathlib import Path

from hotlap.launch.child import Child, begin_as_child, leave_failure
from hotlap.launch.roles import Restarts, describe_failure, role_names, serve
from hotlap_core.role import Plan


class ProcessLauncher:
    def __init__(self, plan: Plan, scratch: Path, log: Path) -> None:
        self._scratch, self._log = scratch, log
        self._restarts = Restarts()
        self._children = {name: self._start(name) for name in role_names(plan)}

    def _start(self, name: str) -> Child:
        return Child([__name__, name], self._scratch, self._log, os.environ)

    def tick(self) -> bool:
        for name, child in self._children.items():
            if (status := child.exit_status()) is not None:
                self._restarts.allow(name, f"exit status {status}")
                child.close()
                self._children[name] = self._start(name)
        return False

    def close(self) -> None:
        for child in self._children.values():
            child.ask_to_end()
        for child in self._children.values():
            child.close()


if __name__ == "__main__":
    try:
        serve(begin_as_child(lambda: os._exit(0)), sys.argv[1])
    except Exception as error:
        leave_failure(describe_failure(sys.argv[1], error))
