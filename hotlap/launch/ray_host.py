"""The process that owns Ray's head. It places the roles that are wanted, and reports their deaths.

Only ray_launcher.py may start it, because that sets the switches which keep Ray private.
"""

import functools
import os
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError

from hotlap.launch.launcher import HEAD, ExitReason
from hotlap.launch.python_child import reporting_failure
from hotlap.launch.ray_environment import (
    HEAD_TRIAL_SLOT,
    NODE_LABEL,
    OBJECT_STORE_BYTES,
    TRIAL_SLOT,
)
from hotlap.launch.ray_internals import check_private, choose_agent_ports
from hotlap.launch.ray_launcher import ENDPOINT_FILE, Launch, RayHead, RayState, Wanted
from hotlap.launch.roles import serve_under_ray
from hotlap_core.config.settings import MOST_ACTORS
from hotlap_core.transport.connections import Connection, wait_for_any
from hotlap_core.transport.endpoints import Endpoint

_POLL_SECONDS, _NODES_SECONDS = 0.2, 1.0


class _Running(NamedTuple):
    name: str
    handle: Any
    result: Any


@functools.cache
def _shell(title: str) -> Any:
    """Ray's dashboard groups actors by their class's name."""
    return ray.remote(num_cpus=0)(type(title, (), {"run": serve_under_ray}))


def _start(launch: Launch) -> _Running:
    placed = {"name": launch.name, "label_selector": {NODE_LABEL: launch.node}}
    title = {"learner": "Learner", "replay": "ReplayService"}.get(launch.name, "Actor")
    handle = _shell(title).options(**placed).remote()
    return _Running(launch.name, handle, handle.run.remote(launch.name))


def _exit_reason(role: _Running) -> ExitReason:
    try:
        reason: ExitReason
        reason, details = ray.get(role.result)
    except RayError as error:
        cause = f"The {role.name}'s process died (killed, cut off, or crashed in native code)."
        reason, details = ExitReason(cause=cause), error
    print(details, file=sys.stderr)
    return reason


def _keep_running(connection: Connection) -> None:
    running: dict[str, _Running] = {}
    exits: dict[str, ExitReason] = {}
    launcher, due_at = b"", 0.0
    while True:
        wait_for_any(_POLL_SECONDS, connection)
        for received in list(connection.receive())[-1:]:
            assert isinstance(received.message, Wanted)
            launcher, wanted = received.sender, received.message.launches
            for key in running.keys() - wanted.keys():
                ray.kill(running.pop(key).handle)  # a role that Ray has only lost sight of, too
                exits.pop(key, None)
            running |= {key: _start(each) for key, each in wanted.items() if key not in running}
        keys = {role.result: key for key, role in running.items() if key not in exits}
        done = ray.wait(list(keys), num_returns=len(keys), timeout=0)[0]
        exits |= {keys[result]: _exit_reason(running[keys[result]]) for result in done}
        if launcher and (done or time.monotonic() > due_at):
            # Asked after the exits, so that a lost machine does not look like faults of its actors.
            nodes = [each["Labels"].get(NODE_LABEL, "") for each in ray.nodes() if each["Alive"]]  # type: ignore[no-untyped-call]
            connection.send(RayState(incarnation=0, live_nodes=nodes, exits=exits), launcher)
            due_at = time.monotonic() + _NODES_SECONDS


def start_head(head: RayHead, cpus: int = 0) -> None:
    """Its files go below the working folder."""
    check_private()
    choose_agent_ports()
    if head.port:
        os.environ["RAY_GCS_SERVER_PORT"] = str(head.port)
    ray.init(
        address="local",
        num_cpus=cpus,
        num_gpus=0,
        resources=dict.fromkeys((TRIAL_SLOT, HEAD_TRIAL_SLOT), MOST_ACTORS),
        labels={NODE_LABEL: HEAD},
        include_dashboard=head.dashboard_port is not None,
        dashboard_host=head.dashboard_address,
        dashboard_port=head.dashboard_port,
        object_store_memory=OBJECT_STORE_BYTES,
        _node_ip_address=head.address,
        _metrics_export_port=head.metrics_port,
        _temp_dir=str(Path.cwd() / "ray"),
    )


def start_or_join(address: str | None) -> None:
    """With no address of a running head on this machine, it starts a private one."""
    if address:
        ray.init(address=address, _node_ip_address=address.partition(":")[0])
    else:
        start_head(RayHead())


if __name__ == "__main__":
    # Ray turns SIGTERM into an exit, and then shuts itself down.
    with reporting_failure("Ray head"):
        endpoint = Endpoint.model_validate_json(Path(ENDPOINT_FILE).read_bytes())
        listener = Connection(endpoint, Wanted, listen=True)
        start_head(RayHead.model_validate_json(sys.argv[1]))
        _keep_running(listener)
