"""Runs one of Hotlap's modules as a child process that may start Ray or join a running head."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

from hotlap.launch.python_child import PythonChild
from hotlap.launch.ray_environment import DEEPEST_SOCKET_BYTES, private_ray_environment
from hotlap.terminal.stop_requests import stop_requests
from hotlap_core.errors import RunError
from hotlap_core.records import Record
from hotlap_core.storage.scratch import scratch_folder
from hotlap_core.transport.curve_keys import new_secret

PLAN_FILE = "driver.json"
_POLL_SECONDS = 0.5


def run_ray_driver(
    module: str, plan: Record, log: Path, what: str, token: str | None = None
) -> Iterator[Path]:
    """Yields its working folder twice a second, and when it ends.

    A request to stop ends it, and raises KeyboardInterrupt.
    """
    with scratch_folder(DEEPEST_SOCKET_BYTES) as name, stop_requests() as stopped:
        scratch = Path(name)
        (scratch / PLAN_FILE).write_text(plan.model_dump_json(), encoding="utf-8")
        environment = private_ray_environment(scratch, token or new_secret())
        with contextlib.closing(PythonChild([module], scratch, log, environment)) as driver:
            while not (reason := driver.exit_reason(what)):
                yield scratch
                if stopped():
                    raise KeyboardInterrupt
                time.sleep(_POLL_SECONDS)
            yield scratch
            if driver.exit_status():
                raise RunError(f"{reason.cause}\nDetails are in {log}. The same command resumes.")
