"""A worker machine's supervisor: joins the head, runs a Ray node, and relays the weights to it.

Whatever goes wrong after the first join, it drops everything and joins again.
"""

import contextlib
import math
import re
import socket
import time
from collections.abc import Callable
from pathlib import Path

from actors.games.opening import describe_emulator, open_environment
from hotlap import machine
from hotlap.checks import check_before_training
from hotlap.cluster import shared_game
from hotlap.cluster.addresses import free_port, read_code
from hotlap.cluster.joining import check_ports, greet
from hotlap.cluster.protocol import (
    ABSENCE_SECONDS,
    PRESENCE_SECONDS,
    Presence,
    Refusal,
    Report,
    Welcome,
)
from hotlap.cluster.state import Scale, State, WorkerOrder
from hotlap.cluster.status import ClusterStatus
from hotlap.launch.child import Child, write_plan
from hotlap.launch.ray_environment import (
    DEEPEST_SOCKET_BYTES,
    NODE_LABEL,
    OBJECT_STORE_BYTES,
    private_ray_environment,
)
from hotlap.progress import say
from hotlap.stop_requests import stop_requests
from hotlap_core.broadcast import Relay
from hotlap_core.crash_loop import PROGRESS_STEPS, CrashLoop
from hotlap_core.errors import RunError, UserError
from hotlap_core.keys import new_secret
from hotlap_core.links import Endpoint, Endpoints, Link, wait_for_any
from hotlap_core.role import Plan
from hotlap_core.scratch import scratch_folder

_RETRY_SECONDS = 2.0
_FAREWELL_SECONDS = 2.0
_ASIDE_SECONDS = 60.0
_POLL_SECONDS = 0.05
_NICENESS = 15
"""The machine's own user comes first."""


def _host_name() -> str:
    return re.sub(r"[^\w-]|^-", "", socket.gethostname().partition(".")[0])[:40] or "worker"


def _plan(welcome: Welcome, order: WorkerOrder, scratch: Path) -> Plan:
    """Raises UserError if this machine cannot play the head's game."""
    settings = shared_game.unpack(
        welcome.settings, welcome.game, welcome.states, scratch, order.flags
    )
    with contextlib.closing(open_environment(settings)) as environment:
        check_before_training(environment)
    endpoints = Endpoints.under(f"ipc://{scratch}")
    endpoints.chunks = Endpoint(door=welcome.doors["chunks"])
    endpoints.reports = Endpoint(door=welcome.doors["reports"])
    return Plan(
        settings=settings,
        architecture=welcome.architecture,
        endpoints=endpoints,
        checkpoint_folder=scratch,
        actors=settings.actors or machine.actors_alone(settings),
        niceness=_NICENESS,
    )


def _start_ray(welcome: Welcome, presence: Presence, scratch: Path, log: Path) -> Child:
    options = {
        "address": f"{welcome.ray_address}:{welcome.ray_port}",
        "labels": f"{NODE_LABEL}={presence.node}",
        "num-cpus": 0,
        "num-gpus": 0,
        "object-store-memory": OBJECT_STORE_BYTES,
        "temp-dir": scratch / "ray",
        "metrics-export-port": presence.metrics_port,
        "dashboard-agent-listen-port": 0,
        "min-worker-port": 0,
        "max-worker-port": 0,
    }
    flags = [f"--{name}={value}" for name, value in options.items()]
    environment = private_ray_environment(scratch, welcome.ray_token)
    return Child(["hotlap.launch.ray_node", presence.address, *flags], scratch, log, environment)


class Worker:
    def __init__(self, state: State, order: WorkerOrder, stopped: Callable[[], bool]) -> None:
        self._state, self._order, self._stopped = state, order, stopped
        self._gate = read_code(order.code)
        self._machine_id = state.lasting_secret("machine-id")
        self._ray_log = state.folder / "ray.log"
        self._has_played = False
        self._node_faults = CrashLoop("Its Ray node")
        self._node_problem: RunError | None = None

    def run(self) -> None:
        said = None
        while not self._stopped():
            try:
                with contextlib.ExitStack() as stack:
                    self._visit(stack)
            except (UserError, RunError, OSError) as error:
                if not self._has_played:
                    raise
                if str(error) != said:
                    say(said := str(error))
                self._state.show(ClusterStatus(phase="waiting for the head", notes=[str(error)]))
                time.sleep(_RETRY_SECONDS)

    def _visit(self, stack: contextlib.ExitStack) -> None:
        """One stay with one head, on one Ray node. Returns only when asked to stop."""
        welcome, address = greet(self._gate)
        scratch = Path(stack.enter_context(scratch_folder(DEEPEST_SOCKET_BYTES)))
        link = Link(Endpoint(door=self._gate), Report, Refusal)
        stack.callback(link.close)
        presence = Presence(
            incarnation=welcome.incarnation,
            machine_id=self._machine_id,
            host_name=_host_name(),
            address=address,
            node=new_secret(),
            metrics_port=free_port(address),
            actors=0,
        )
        try:
            problem, self._node_problem = self._node_problem, None
            if problem:
                raise problem
            plan = _plan(welcome, self._order, scratch)
        except (UserError, RunError) as error:
            if not self._has_played:
                raise
            stack.callback(self._say_farewell, link, presence)
            return self._stand_aside(link, presence, error)
        check_ports(welcome)
        write_plan(scratch, plan)
        relay = Relay(
            Endpoint(door=welcome.doors["weights"]), plan.endpoints.weights, plan.architecture
        )
        stack.callback(relay.close)
        self._state.folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # if it was deleted
        self._ray_log.write_bytes(b"")
        node = _start_ray(welcome, presence, scratch, self._ray_log)
        stack.callback(node.close)
        # The head hears first, or it would take the end of these actors for a fault.
        stack.callback(self._say_farewell, link, presence)
        presence.actors = plan.actors
        say(f"Joining {self._gate.host} with {describe_emulator(plan.settings)}.")

        def keep_playing() -> None:
            if ending := node.ending("Ray node"):
                raise UserError(ending.cause) if ending.hopeless else self._note_node_ending()
            relay.tick(_POLL_SECONDS)

        return self._stay(link, presence, keep_playing)

    def _note_node_ending(self) -> RunError:
        error = RunError(f"This machine's Ray node has ended. See {self._ray_log}.")
        try:
            self._node_faults.note_fault(error)
        except RunError as problem:
            self._node_problem = problem
        return error

    def _stand_aside(self, link: Link, presence: Presence, problem: Exception) -> None:
        """The head's user is the one who needs to know. It may pass, so this lasts only a while."""
        presence.problem, until = str(problem)[:2000], time.monotonic() + _ASIDE_SECONDS

        def wait() -> None:
            if time.monotonic() > until:
                raise problem
            wait_for_any(PRESENCE_SECONDS, link)

        self._stay(link, presence, wait)

    def _stay(self, link: Link, presence: Presence, work_a_moment: Callable[[], None]) -> None:
        heard_at, sent_at = time.monotonic(), -math.inf
        while not self._stopped():
            work_a_moment()
            if time.monotonic() - sent_at >= PRESENCE_SECONDS:
                sent_at = time.monotonic()
                if not presence.problem and (scale := self._state.read(Scale)):
                    presence.actors = scale.actors
                link.send(presence)
            for letter in link.receive():
                if isinstance(letter.message, Refusal):
                    raise RunError(letter.message.reason)
                assert isinstance(letter.message, Report)
                heard_at = time.monotonic()
                self._publish(letter.message)
            if time.monotonic() - heard_at > ABSENCE_SECONDS:
                raise RunError(f"The head has not answered for {ABSENCE_SECONDS:.0f} s.")

    def _publish(self, report: Report) -> None:
        status = report.status
        for own in (each for each in status.machines if each.name == report.name):
            self._has_played |= any(actor.steps_played for actor in own.actors)
            if any(actor.steps_played >= PROGRESS_STEPS for actor in own.actors):
                self._node_faults.note_progress()
            if own.problem and not self._has_played:
                raise RunError(own.problem)
        # The dashboards and their notes are the head's own.
        status.notes, status.monitoring_settled = [f"This machine is {report.name}."], True
        self._state.show(status if self._has_played else ClusterStatus(phase="starting"))

    def _say_farewell(self, link: Link, presence: Presence) -> None:
        if self._has_played and not self._stopped():
            return  # it will be back
        link.send(presence.model_copy(update={"leaving": True}))
        deadline = time.monotonic() + _FAREWELL_SECONDS
        while time.monotonic() < deadline:
            wait_for_any(_POLL_SECONDS, link)
            if any(isinstance(letter.message, Refusal) for letter in link.receive()):
                return


def run_worker(state: State, order: WorkerOrder) -> None:
    if actors := state.kept_actors(order.kind, order.flags.get("actors")):
        order = order.model_copy(update={"flags": order.flags | {"actors": actors}})
    with stop_requests() as stopped:
        Worker(state, order, stopped).run()
