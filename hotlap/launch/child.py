"""A child process that cannot outlive the command: it ends when its standard input closes.

The system closes that pipe however the command dies, `kill -9` included.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path

from hotlap_core.errors import RunError
from hotlap_core.role import Plan

_PLAN_FILE, _FAILURE_FILE = "plan.json", "failure.txt"
_EXIT_SECONDS = 20.0
_ENVIRONMENT = {
    # Roles set their own thread counts; idle pools would only spin on the others' cores.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # glibc would hand each batch's memory back to the system and fault it in again, in small pages.
    "GLIBC_TUNABLES": f"glibc.malloc.mmap_threshold={2**25}:glibc.malloc.trim_threshold={2**28}"
    f":glibc.malloc.top_pad={2**24}:glibc.malloc.hugetlb=1",
}


def write_plan(scratch: Path, plan: Plan) -> None:
    (scratch / _PLAN_FILE).write_text(plan.model_dump_json(), encoding="utf-8")


class Child:
    """The parent's side. The child runs in `scratch`, where no file of the user's shadows ours."""

    def __init__(
        self, arguments: list[str], scratch: Path, log: Path, environment: Mapping[str, str]
    ) -> None:
        self._scratch = scratch
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", *arguments],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=scratch,
                env={**environment, **_ENVIRONMENT, "TMPDIR": str(scratch)},
                start_new_session=True,  # Ctrl-C is for the command, which saves first
            )

    def exit_status(self) -> int | None:
        """None while it runs. Raises the child's own account of its failure, if it left one."""
        status, failure = self._process.poll(), self._scratch / _FAILURE_FILE
        if status is not None and failure.exists():
            raise RunError(failure.read_text(encoding="utf-8"))
        return status

    def ask_to_end(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()

    def close(self) -> None:
        self.ask_to_end()
        try:
            self._process.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait(_EXIT_SECONDS)


def begin_as_child(on_parent_gone: Callable[[], object]) -> Plan:
    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        on_parent_gone()

    threading.Thread(target=watch, daemon=True).start()
    return Plan.model_validate_json(Path(_PLAN_FILE).read_bytes())


def leave_failure(message: str) -> None:
    """Call it while handling the exception, whose traceback goes to the log."""
    traceback.print_exc()
    with contextlib.suppress(FileExistsError), Path(_FAILURE_FILE).open("x", encoding="utf-8") as f:
        f.write(message)
