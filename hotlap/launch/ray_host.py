"""The process that owns Ray: it places the roles and replaces actors that die.

Only ray_launcher.py may start it, because that sets the switches which keep Ray private.
"""

import shutil
import sys
import threading
import traceback
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayActorError

from hotlap.launch.child import begin_as_child, leave_failure
from hotlap.launch.roles import Restarts, describe_failure, role_names, serve
from hotlap_core.errors import RunError
from hotlap_core.role import Plan

# Ray's minimum. Our data goes over ZeroMQ, and the default is 30% of the memory.
_OBJECT_STORE_BYTES = 80 * 2**20


class RoleShell:
    def run(self, plan_json: str, name: str) -> tuple[str, str]:
        """Returns only if the role fails: the message and the traceback."""
        try:
            serve(Plan.model_validate_json(plan_json), name)
        except Exception as error:
            return describe_failure(name, error), traceback.format_exc()


def _keep_running(plan: Plan, parent_gone: threading.Event) -> None:
    shell: Any = ray.remote(num_cpus=0)(RoleShell)
    running: dict[Any, tuple[str, Any]] = {}
    restarts = Restarts()

    def start(name: str) -> None:
        handle = shell.remote()
        running[handle.run.remote(plan.model_dump_json(), name)] = name, handle

    for name in role_names(plan):
        start(name)
    while not parent_gone.is_set():
        ended, _ = ray.wait(list(running), timeout=0.2)
        for result in ended:
            name, _ = running.pop(result)
            try:
                message, details = ray.get(result)
            except RayActorError as error:
                print(error, file=sys.stderr)
                restarts.allow(name, "killed, or crashed in native code")
                start(name)
            else:
                print(details, file=sys.stderr)
                raise RunError(message)


def main() -> None:
    scratch, parent_gone = Path.cwd(), threading.Event()
    plan = begin_as_child(parent_gone.set)
    try:
        ray.init(
            address="local",
            num_cpus=0,
            num_gpus=0,
            include_dashboard=False,
            object_store_memory=_OBJECT_STORE_BYTES,
            _node_ip_address="127.0.0.1",
            _temp_dir=str(scratch / "ray"),
        )
        _keep_running(plan, parent_gone)
    except Exception as error:
        leave_failure(describe_failure("Ray host", error))
    finally:
        ray.shutdown()
        if parent_gone.is_set():  # a command that was killed cannot do it
            shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main()
