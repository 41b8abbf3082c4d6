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

from actors.games.user_folders import FOLDERS_VARIABLE, user_folders
from hotlap.launch.roles import Ending
from hotlap_core.drafts import write_atomically
from hotlap_core.role import Plan

_SCRATCH_VARIABLE = "HOTLAP_SCRATCH"
_PLAN_FILE = "plan.json"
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
    """Each machine has its own, so neither keys nor paths travel through Ray."""
    write_atomically(scratch / _PLAN_FILE, plan.model_dump_json())


def read_plan() -> Plan:
    return Plan.model_validate_json(Path(os.environ[_SCRATCH_VARIABLE], _PLAN_FILE).read_bytes())


class Child:
    """The parent's side. The child starts in `scratch`, where no user's file shadows ours."""

    def __init__(
        self, arguments: list[str], scratch: Path, log: Path, environment: Mapping[str, str]
    ) -> None:
        folders = {"TMPDIR": str(scratch), _SCRATCH_VARIABLE: str(scratch)}
        folders[FOLDERS_VARIABLE] = user_folders()
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", *arguments],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=scratch,
                env={**environment, **_ENVIRONMENT, **folders},
                start_new_session=True,  # Ctrl-C is for the command, which saves first
            )
        self._ending_file = scratch / f"ending-{self._process.pid}.json"

    def ending(self, name: str) -> Ending | None:
        """None while it runs. After that, its own account of its failure if it left one."""
        if (status := self._process.poll()) is None:
            return None
        if self._ending_file.exists():
            return Ending.model_validate_json(self._ending_file.read_bytes())
        return Ending(cause=f"The {name}'s process died (exit status {status}).")

    @property
    def succeeded(self) -> bool:
        return self._process.poll() == 0

    def ask_to_end(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()

    def close(self, grace_seconds: float = _EXIT_SECONDS) -> None:
        self.ask_to_end()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(grace_seconds)
        # Its own children too. A group's number is not given out again while it has a member.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait(_EXIT_SECONDS)
        self._ending_file.unlink(missing_ok=True)


def when_parent_is_gone(act: Callable[[], object]) -> None:
    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        act()

    threading.Thread(target=watch, daemon=True).start()


def leave_ending(ending: Ending) -> None:
    """Call it while handling the exception, whose traceback goes to the log."""
    path = Path(os.environ[_SCRATCH_VARIABLE], f"ending-{os.getpid()}.json")
    write_atomically(path, ending.model_dump_json())
    traceback.print_exc()
