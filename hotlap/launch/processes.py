"""Each role as a plain process, for machines without Ray."""

import os
import sys
from pathlib import Path

from hotlap.launch.child import Child, leave_ending, read_plan, when_parent_is_gone, write_plan
from hotlap.launch.roles import Ending, ending_for, serve
from hotlap_core.role import Plan


class ProcessLauncher:
    def __init__(self, scratch: Path, log: Path) -> None:
        self._scratch, self._log = scratch, log
        self._children: dict[str, Child] = {}

    def follow(self, plan: Plan) -> None:
        write_plan(self._scratch, plan)

    def start(self, name: str, node: str) -> None:
        self._children[name] = Child([__name__, name], self._scratch, self._log, os.environ)

    def stop(self, name: str) -> None:
        if child := self._children.pop(name, None):
            child.close(grace_seconds=0)

    def endings(self) -> dict[str, Ending]:
        ended = {name: end for name, child in self._children.items() if (end := child.ending(name))}
        for name in ended:
            self.stop(name)
        return ended

    def tick(self) -> bool:
        return False

    def close(self) -> None:
        for child in self._children.values():
            child.ask_to_end()
        for child in self._children.values():
            child.close()


if __name__ == "__main__":
    when_parent_is_gone(lambda: os._exit(0))
    try:
        serve(read_plan(), sys.argv[1])
    except Exception as error:
        leave_ending(ending_for(sys.argv[1], error))
