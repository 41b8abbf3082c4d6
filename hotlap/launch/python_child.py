"""One of Hotlap's modules as a child process: its environment, and the reason why it exited."""

import contextlib
import json
import os
import secrets
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from hotlap.launch.launcher import ExitReason, exit_reason_for
from hotlap_core.processes.child import Child
from hotlap_core.processes.user_folders import FOLDERS_VARIABLE, user_folders
from hotlap_core.storage.atomic_write import write_atomically
from hotlap_core.storage.held_files import patiently, read_patiently
from hotlap_core.storage.scratch import TEMPORARY_FOLDER_VARIABLES
from hotlap_core.transport.role import Plan

_SCRATCH_VARIABLE, _REASON_VARIABLE = "HOTLAP_SCRATCH", "HOTLAP_EXIT_REASON"
_ESCAPED_VARIABLE = "HOTLAP_ESCAPED_VARIABLES"
_PLAN_FILE = "plan.json"
_ENVIRONMENT = {
    "PYTHONIOENCODING": "utf-8:backslashreplace",  # of the log, whatever the code page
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
    return Plan.model_validate_json(read_patiently(Path(os.environ[_SCRATCH_VARIABLE], _PLAN_FILE)))


def restore_variables() -> None:
    """For a Ray worker. On Windows, Ray loses the letters that the code page lacks."""
    os.environ.update(json.loads(os.environ.pop(_ESCAPED_VARIABLE, "{}")))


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
        self._reason_file = scratch / f"exit-{secrets.token_hex(8)}.json"
        own = dict.fromkeys((*TEMPORARY_FOLDER_VARIABLES, _SCRATCH_VARIABLE), str(scratch))
        own[_REASON_VARIABLE] = str(self._reason_file)
        variables = {**environment, **_ENVIRONMENT, **own, FOLDERS_VARIABLE: user_folders()}
        escaped = {name: value for name, value in variables.items() if not value.isascii()}
        variables[_ESCAPED_VARIABLE] = json.dumps(escaped)
        with patiently(lambda: log.open("ab")) as output:
            options = {"stdout": output, "stderr": output, "cwd": scratch, "env": variables}
            command = [sys.executable, "-P", "-m", *arguments]
            super().__init__(command, grace_seconds, scratch, **options)

    def exit_reason(self, name: str) -> ExitReason | None:
        """None while it runs."""
        if (status := self.exit_status()) is None:
            return None
        if self._reason_file.exists():
            return ExitReason.model_validate_json(read_patiently(self._reason_file))
        return ExitReason(cause=f"The {name}'s process died (exit status {status}).")


@contextlib.contextmanager
def reporting_failure(name: str) -> Iterator[None]:
    """The child's side. An exception becomes its exit reason, and the traceback goes to the log."""
    try:
        yield
    except Exception as error:
        path = Path(os.environ[_REASON_VARIABLE])
        write_atomically(path, exit_reason_for(name, error).model_dump_json())
        raise
