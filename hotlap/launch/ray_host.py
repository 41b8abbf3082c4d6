"""The process that owns Ray's head. It places the roles that are wanted, and reports their deaths.

Only ray_launcher.py may start it, because that sets the switches which keep Ray private.
"""

import functools
import os
import shutil
import sys
import threading
from pathlib import Path
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError

from hotlap.crew import HEAD
from hotlap.launch.child import leave_ending, when_parent_is_gone
from hotlap.launch.ray_environment import NODE_LABEL, OBJECT_STORE_BYTES
from hotlap.launch.ray_internals import check_private
from hotlap.launch.ray_launcher import Ended, Launch, RayHead, Wanted, host_endpoint
from hotlap.launch.ray_shells import shell_for
from hotlap.launch.roles import Ending, ending_for
from hotlap_core.links import Link, wait_for_any

_POLL_SECONDS = 0.2


class _Running(NamedTuple):
    name: str
    handle: Any
    result: Any


@functools.cache
def _remote(shell: type) -> Any:
    return ray.remote(num_cpus=0)(shell)


def _start(launch: Launch) -> _Running:
    placed = {"name": launch.name, "label_selector": {NODE_LABEL: launch.node}}
    handle = _remote(shell_for(launch.name)).options(**placed).remote()
    return _Running(launch.name, handle, handle.run.remote(launch.name))


def _ending(role: _Running) -> Ending:
    try:
        ending: Ending
        ending, details = ray.get(role.result)
    except RayError as error:
        cause = f"The {role.name}'s process died (killed, cut off, or crashed in native code)."
        ending, details = Ending(cause=cause), error
    print(details, file=sys.stderr)
    return ending


def _keep_running(link: Link, parent_gone: threading.Event) -> None:
    running: dict[str, _Running] = {}
    reported: set[str] = set()
    launcher = b""
    while not parent_gone.is_set():
        wait_for_any(_POLL_SECONDS, link)
        for letter in list(link.receive())[-1:]:
            assert isinstance(letter.message, Wanted)
            launcher, wanted = letter.sender, letter.message.launches
            for key in running.keys() - wanted.keys():
                ray.kill(running.pop(key).handle)  # a role that Ray has only lost sight of, too
            running |= {key: _start(each) for key, each in wanted.items() if key not in running}
            reported &= running.keys()
        keys = {role.result: key for key, role in running.items() if key not in reported}
        for key in map(keys.__getitem__, ray.wait(list(keys), timeout=0)[0]):
            if link.send(Ended(incarnation=0, key=key, ending=_ending(running[key])), launcher):
                reported.add(key)


def start_head(head: RayHead, cpus: int = 0, object_store_bytes: int = OBJECT_STORE_BYTES) -> None:
    """Its files go below the working folder."""
    check_private()
    if head.port:
        os.environ["RAY_GCS_SERVER_PORT"] = str(head.port)
    ray.init(
        address="local",
        num_cpus=cpus,
        num_gpus=0,
        labels={NODE_LABEL: HEAD},
        include_dashboard=head.dashboard_port is not None,
        dashboard_host=head.dashboard_address,
        dashboard_port=head.dashboard_port,
        object_store_memory=object_store_bytes,
        _node_ip_address=head.address,
        _metrics_export_port=head.metrics_port,
        _temp_dir=str(Path.cwd() / "ray"),
    )


def main() -> None:
    scratch, parent_gone = Path.cwd(), threading.Event()
    when_parent_is_gone(parent_gone.set)
    try:
        link = Link(host_endpoint(scratch), Wanted, listen=True)
        start_head(RayHead.model_validate_json(sys.argv[1]))
        _keep_running(link, parent_gone)
    except Exception as error:
        leave_ending(ending_for("Ray head", error))
    finally:
        ray.shutdown()
        if parent_gone.is_set():  # a command that was killed cannot do it
            shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main()
