"""A worker machine's daemon: joins the head, hosts actors, and relays the weights to them.

Whatever goes wrong after the first join, it drops everything and joins again.
"""

import contextlib
import json
import math
import re
import socket
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from actors.games.registry import kind_of
from actors.policy import Policy
from hotlap.cluster import shared_game
from hotlap.cluster.addresses import free_port, read_code
from hotlap.cluster.join_client import check_ports, greet
from hotlap.cluster.protocol import (
    HEAD_SILENCE_SECONDS,
    WORKER_HEARTBEAT_SECONDS,
    HeadStatus,
    JoinAccepted,
    Refusal,
    WorkerHeartbeat,
)
from hotlap.cluster.state import Scale, State, WorkerRequest
from hotlap.cluster.status import ClusterStatus
from hotlap.launch.plain_workers import PlainActors
from hotlap.launch.process_launcher import ProcessLauncher
from hotlap.launch.python_child import PythonChild, write_plan
from hotlap.launch.ray_environment import (
    DEEPEST_SOCKET_BYTES,
    NODE_LABEL,
    OBJECT_STORE_BYTES,
    TRIAL_SLOT,
    private_ray_environment,
)
from hotlap.run import machine
from hotlap.terminal.output import say
from hotlap.terminal.stop_requests import stop_requests
from hotlap_core.config.settings import MOST_ACTORS
from hotlap_core.config.user_code import refuse_other_code
from hotlap_core.errors import RunError, UserError
from hotlap_core.processes.crash_loop import PROGRESS_STEPS, CrashLoop
from hotlap_core.storage.scratch import scratch_folder
from hotlap_core.transport.broadcast import Relay
from hotlap_core.transport.connections import Connection, wait_for_any
from hotlap_core.transport.curve_keys import new_secret
from hotlap_core.transport.endpoints import Endpoint, Endpoints
from hotlap_core.transport.role import Plan

_RETRY_SECONDS = 2.0
_LEAVING_SECONDS = 2.0
_ASIDE_SECONDS = 60.0
_POLL_SECONDS = 0.05
_NICENESS = 15
"""The machine's own user comes first."""


def _host_name() -> str:
    return re.sub(r"[^\w-]|^-", "", socket.gethostname().partition(".")[0])[:40] or "worker"


def _plan(accepted: JoinAccepted, request: WorkerRequest, scratch: Path) -> Plan:
    """Raises UserError if this machine cannot play the head's game."""
    refuse_other_code(accepted.settings.code_hashes, "Copy that file from the head.")
    settings = shared_game.unpack(accepted.settings, accepted.game_files, scratch, request.flags)
    kind_of(settings.game).check_before_training(settings)
    Policy(accepted.architecture)  # it builds any encoder
    endpoints = Endpoints.under(f"ipc://{scratch}")
    endpoints.chunks = Endpoint(tcp=accepted.tcp_addresses["chunks"])
    endpoints.reports = Endpoint(tcp=accepted.tcp_addresses["reports"])
    return Plan(
        settings=settings,
        architecture=accepted.architecture,
        endpoints=endpoints,
        checkpoint_folder=scratch,
        actors=settings.actors or machine.actors_alone(settings),
        niceness=_NICENESS,
    )


def _start_ray(
    accepted: JoinAccepted, heartbeat: WorkerHeartbeat, scratch: Path, log: Path
) -> PythonChild:
    options = {
        "address": f"{accepted.ray_address}:{accepted.ray_port}",
        "labels": f"{NODE_LABEL}={heartbeat.node}",
        "num-cpus": 0,
        "num-gpus": 0,
        "resources": json.dumps({TRIAL_SLOT: MOST_ACTORS}),
        "object-store-memory": OBJECT_STORE_BYTES,
        "temp-dir": scratch / "ray",
        "metrics-export-port": heartbeat.metrics_port,
        "dashboard-agent-listen-port": 0,
        "min-worker-port": 0,
        "max-worker-port": 0,
    }
    # It is given no grace, since an orderly exit would wait for a head that may be out of reach.
    flags = [f"--{name}={value}" for name, value in options.items()]
    environment = private_ray_environment(scratch, accepted.ray_token)
    return PythonChild(
        ["hotlap.launch.ray_node", heartbeat.address, *flags], scratch, log, environment
    )


class Worker:
    def __init__(self, state: State, request: WorkerRequest, stopped: Callable[[], bool]) -> None:
        self._state, self._request, self._stopped = state, request, stopped
        self._head = read_code(request.code)
        self._machine_id = state.lasting_secret("machine-id")
        self._log = state.folder / "actors.log"
        # Ray supports several machines only on Linux.
        self._wants_ray = sys.platform == "linux" and request.flags.get("ray", True)
        self._has_played = False
        self._node_faults = CrashLoop("Its Ray node")
        self._node_problem: RunError | None = None

    def run(self) -> None:
        said = None
        while not self._stopped():
            try:
                with contextlib.ExitStack() as stack:
                    self._join(stack)
            except (UserError, RunError, OSError) as error:
                if not self._has_played:
                    raise
                if str(error) != said:
                    say(said := str(error))
                self._state.show(ClusterStatus(phase="waiting for the head", notes=[str(error)]))
                time.sleep(_RETRY_SECONDS)

    def _join(self, stack: contextlib.ExitStack) -> None:
        """One stay with one head. Returns only when asked to stop."""
        accepted, address, uses_ray, unreachable = welcome = greet(self._head, self._wants_ray)
        scratch = Path(stack.enter_context(scratch_folder(DEEPEST_SOCKET_BYTES)))
        connection = Connection(Endpoint(tcp=self._head), HeadStatus, Refusal)
        stack.callback(connection.close)
        heartbeat = WorkerHeartbeat(
            incarnation=accepted.incarnation,
            machine_id=self._machine_id,
            host_name=_host_name(),
            address=address,
            node=new_secret(),
            metrics_port=free_port(address) if uses_ray else None,
            actors=0,
        )
        try:
            problem, self._node_problem = self._node_problem, None
            if problem:
                raise problem
            plan = _plan(accepted, self._request, scratch)
        except (UserError, RunError) as error:
            if not self._has_played:
                raise
            stack.callback(self._announce_leaving, connection, heartbeat)
            self._stand_aside(connection, heartbeat, error)
            return
        check_ports(welcome)
        write_plan(scratch, plan)
        relay = Relay(
            Endpoint(tcp=accepted.tcp_addresses["weights"]),
            plan.endpoints.weights,
            plan.architecture,
        )
        stack.callback(relay.close)
        self._state.folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # if it was deleted
        self._log.write_bytes(b"")
        launcher = ProcessLauncher(scratch, self._log)
        stack.callback(launcher.close)
        if node := _start_ray(accepted, heartbeat, scratch, self._log) if uses_ray else None:
            stack.callback(node.close)
        # The head hears first, or it would take the end of these actors for a fault.
        stack.callback(self._announce_leaving, connection, heartbeat)
        heartbeat.actors = plan.actors
        emulator = kind_of(plan.settings.game).describe_emulator(plan.settings)
        say(f"Joining {self._head.host} with {emulator}{'' if uses_ray else ', without Ray'}.")
        if unreachable:
            say(f"Ray would need the head to connect back to {address}, and it cannot.")
        plain_actors = PlainActors(launcher)

        def keep_playing() -> None:
            if node and (reason := node.exit_reason("Ray node")):
                raise UserError(reason.cause) if reason.fatal else self._note_node_exit()
            relay.tick(_POLL_SECONDS)

        for report in self._send_heartbeats(connection, heartbeat, keep_playing):
            plain_actors.follow(report.launches)
            heartbeat.exits = plain_actors.exits()

    def _note_node_exit(self) -> RunError:
        error = RunError(f"This machine's Ray node has ended. See {self._log}.")
        try:
            self._node_faults.note_fault(error)
        except RunError as problem:
            self._node_problem = problem
        return error

    def _stand_aside(
        self, connection: Connection, heartbeat: WorkerHeartbeat, problem: Exception
    ) -> None:
        """The head's user is the one who needs to know. It may pass, so this lasts only a while."""
        heartbeat.problem, until = str(problem)[:2000], time.monotonic() + _ASIDE_SECONDS

        def wait() -> None:
            if time.monotonic() > until:
                raise problem
            wait_for_any(WORKER_HEARTBEAT_SECONDS, connection)

        for _ in self._send_heartbeats(connection, heartbeat, wait):
            pass

    def _send_heartbeats(
        self, connection: Connection, heartbeat: WorkerHeartbeat, work_a_moment: Callable[[], None]
    ) -> Iterator[HeadStatus]:
        """Yields the head's answers, until this machine is asked to stop."""
        heard_at, sent_at = time.monotonic(), -math.inf
        while not self._stopped():
            work_a_moment()
            if time.monotonic() - sent_at >= WORKER_HEARTBEAT_SECONDS:
                sent_at = time.monotonic()
                if not heartbeat.problem and (scale := self._state.read(Scale)):
                    heartbeat.actors = scale.actors
                connection.send(heartbeat)
            for received in connection.receive():
                if isinstance(received.message, Refusal):
                    raise RunError(received.message.reason)
                assert isinstance(received.message, HeadStatus)
                heard_at = time.monotonic()
                self._publish(received.message)
                yield received.message
            if time.monotonic() - heard_at > HEAD_SILENCE_SECONDS:
                raise RunError(f"The head has not answered for {HEAD_SILENCE_SECONDS:.0f} s.")

    def _publish(self, report: HeadStatus) -> None:
        status = report.status
        for own in (each for each in status.machines if each.name == report.name):
            self._has_played |= any(actor.steps_played for actor in own.actors)
            if any(actor.steps_played >= PROGRESS_STEPS for actor in own.actors):
                self._node_faults.note_progress()
            if own.problem and not self._has_played:
                raise RunError(own.problem)
        # The dashboards and their notes are the head's own.
        status.notes, status.monitoring_settled = [f"Joined as {report.name}."], True
        self._state.show(status if self._has_played else ClusterStatus(phase="starting"))

    def _announce_leaving(self, connection: Connection, heartbeat: WorkerHeartbeat) -> None:
        if self._has_played and not self._stopped():
            return  # it will be back
        connection.send(heartbeat.model_copy(update={"leaving": True}))
        deadline = time.monotonic() + _LEAVING_SECONDS
        while time.monotonic() < deadline:
            wait_for_any(_POLL_SECONDS, connection)
            if any(isinstance(received.message, Refusal) for received in connection.receive()):
                return


def run_worker(state: State, request: WorkerRequest) -> None:
    if actors := state.kept_actors(request.kind, request.flags.get("actors")):
        request = request.model_copy(update={"flags": request.flags | {"actors": actors}})
    with stop_requests() as stopped:
        Worker(state, request, stopped).run()
