"""One of Hotlap's modules as a child process: its environment, and the reason why it exited."""

import contextlib
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from hotlap.launch.launcher import ExitReason, exit_reason_for
from hotlap_core.processes.child import Child
from hotlap_core.processes.user_folders import FOLDERS_VARIABLE, user_folders
from hotlap_core.storage.atomic_write import write_atomically
from hotlap_core.transport.role import Plan

_SCRATCH_VARIABLE = "HOTLAP_SCRATCH"
_PLAN_FILE = "plan.json"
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


class PythonChild(Child):
    """It starts in `scratch`, where no file of the user's shadows a module of ours."""

    def __init__(
        self,
        arguments: list[str],
        scratch: Path,
        log: Path,
        environment: Mapping[str, str] = os.environ,
        grace_seconds: float = 0.0,
    ) -> None:
        own = {"TMPDIR": str(scratch), _SCRATCH_VARIABLE: str(scratch)}
        variables = {**environment, **_ENVIRONMENT, **own, FOLDERS_VARIABLE: user_folders()}
        with log.open("ab") as output:
            options = {"stdout": output, "stderr": output, "cwd": scratch, "env": variables}
            command = [sys.executable, "-P", "-m", *arguments]
            super().__init__(command, grace_seconds, scratch, **options)
        self._reason_file = scratch / f"exit-{self.pid}.json"
        self._reason_file.unlink(missing_ok=True)

    def exit_reason(self, name: str) -> ExitReason | None:
        """None while it runs."""
        if (status := self.exit_status()) is None:
            return None
        if self._reason_file.exists():
            return ExitReason.model_validate_json(self._reason_file.read_bytes())
        return ExitReason(cause=f"The {name}'s process died (exit status {status}).")


@contextlib.contextmanager
def reporting_failure(name: str) -> Iterator[None]:
    """The child's side. An exception becomes its exit reason, and the traceback goes to the log."""
    try:
        yield
    except Exception as error:
        path = Path(os.environ[_SCRATCH_VARIABLE], f"exit-{os.getpid()}.json")
        write_atomically(path, exit_reason_for(name, error).model_dump_json())
        raise
