"""The head's daemon: an ordinary run, with a join server, an exporter and dashboards."""

import contextlib
import math
import secrets
import sys
import time
from contextlib import AbstractContextManager
from pathlib import Path

from prometheus_client import start_http_server

from actors.games.registry import facts_of, game_source
from hotlap.cluster import shared_game
from hotlap.cluster.addresses import (
    Listen,
    free_port,
    is_free,
    own_address,
    parse_listen,
    write_code,
)
from hotlap.cluster.exporter import Exporter
from hotlap.cluster.join_server import JoinServer
from hotlap.cluster.monitoring import Monitoring
from hotlap.cluster.overview import Overview
from hotlap.cluster.protocol import JoinAccepted
from hotlap.cluster.state import HeadRequest, LastRun, RayAccess, Scale, State, Unfinished
from hotlap.cluster.status import ClusterStatus
from hotlap.launch.launcher import HEAD
from hotlap.launch.ray_launcher import RayHead
from hotlap.run import prepare
from hotlap.run.resolve_settings import user_overrides
from hotlap.run.supervisor import Event, Supervisor
from hotlap.run.training import train_and_report
from hotlap.store import run_folder
from hotlap.store.checkpoints import Checkpoints
from hotlap.terminal.output import say
from hotlap_core.config.recipes import Overrides
from hotlap_core.errors import UserError
from hotlap_core.transport.curve_keys import new_secret
from hotlap_core.transport.endpoints import LOOPBACK, TcpAddress

_STATUS_SECONDS = 0.5
_RAY_DASHBOARD_PORT = 8265
_METRICS_PORT = 7875
# A head that was killed a moment ago may still have processes on their way out.
_PORT_SECONDS = 10.0
_ON_RAY = {"ray": True, "serial": False}


class Head:
    def __init__(
        self,
        stack: contextlib.ExitStack,
        state: State,
        prepared: prepare.PreparedRun,
        listen: Listen | None,
        dashboard_address: str,
    ) -> None:
        self._state = state
        settings, address = prepared.settings, listen.address if listen else LOOPBACK
        self.ray = RayHead(
            address=address,
            port=listen.ports["ray"] if listen else free_port(address),
            metrics_port=free_port(address),
            dashboard_address=dashboard_address,
            dashboard_port=free_port(dashboard_address, _RAY_DASHBOARD_PORT),
        )
        state.write(RayAccess(address=f"{address}:{self.ray.port}", token=self.ray.token))
        self.tcp_addresses: dict[str, TcpAddress] = {}
        self._join_server = (
            stack.enter_context(self._open_join_server(prepared, listen)) if listen else None
        )
        self._overview = Overview(str(prepared.run.absolute()), address, settings.replay_ratio)
        self._exporter = Exporter(settings, facts_of(prepared.settings).training_tracks)
        port = free_port(dashboard_address, _METRICS_PORT)
        server, _ = start_http_server(port, dashboard_address, self._exporter.registry)
        stack.callback(server.server_close)
        stack.callback(server.shutdown)
        self.monitoring = stack.enter_context(contextlib.closing(Monitoring(state, self.ray.token)))
        self.monitoring.scrape("hotlap", {"": f"{dashboard_address}:{port}"})
        self._urls = {
            "ray": f"http://{dashboard_address}:{self.ray.dashboard_port}",
            "metrics": f"http://{dashboard_address}:{port}/metrics",
        }
        self._status = ClusterStatus(phase="starting")
        self._published_at = -math.inf

    def _open_join_server(
        self, prepared: prepare.PreparedRun, listen: Listen
    ) -> AbstractContextManager[JoinServer]:
        secret = new_secret()
        for name in ("chunks", "weights", "reports"):
            self.tcp_addresses[name] = TcpAddress(
                host=listen.address, port=listen.ports[name], secret=secret
            )
        settings, game_files = shared_game.pack(prepared.settings)
        accepted = JoinAccepted(
            incarnation=secrets.randbits(63),
            settings=settings,
            architecture=prepare.architecture_for(prepared.settings),
            game_files=game_files,
            tcp_addresses=self.tcp_addresses,
            ray_address=listen.address,
            ray_port=listen.ports["ray"],
            ray_token=self.ray.token,
            system=sys.platform,
        )
        lasting = self._state.lasting_secret("cluster-secret")
        tcp = TcpAddress(host=listen.address, port=listen.ports["join"], secret=lasting)
        self._state.write_text(
            "join-code", write_code(tcp.model_copy(update={"host": listen.host}))
        )
        return contextlib.closing(JoinServer(tcp, accepted))

    def tick(self, supervisor: Supervisor, events: list[Event]) -> None:
        for each in events:
            self._overview.note(each, supervisor.placement.seconds)
            self._exporter.note(each)
        if self._join_server:
            self._join_server.tick(supervisor.placement, self._status)
        if time.monotonic() - self._published_at >= _STATUS_SECONDS:
            self._published_at = time.monotonic()
            if scale := self._state.read(Scale):
                supervisor.placement.set_actors(HEAD, HEAD, scale.actors)
            self._publish(supervisor)

    def _publish(self, supervisor: Supervisor) -> None:
        join_server, monitoring = self._join_server, self.monitoring
        workers = list(join_server.workers.values()) if join_server else []
        self._status = status = self._overview.status(supervisor.placement, workers)
        status.monitoring_settled = monitoring.settled  # first, as its thread sets it last
        status.urls, status.notes = self._urls | monitoring.urls, monitoring.notes
        self._state.show(status)
        connections = (
            [supervisor.reports, join_server.connection] if join_server else [supervisor.reports]
        )
        self._exporter.publish(
            status, sum(connection.rejected_messages for connection in connections)
        )
        targets = {HEAD: f"{self.ray.address}:{self.ray.metrics_port}"}
        for worker in workers:
            heartbeat, lost = worker.heartbeat, supervisor.placement.machines[worker.name].lost
            if heartbeat.metrics_port and not (lost or heartbeat.problem):
                targets[worker.name] = f"{heartbeat.address}:{heartbeat.metrics_port}"
        monitoring.scrape("ray", targets)


def _changes(run: Path, given: Overrides) -> Overrides:
    """What is asked of an existing run, so that the line that began a run also resumes it."""
    stored = run_folder.read_chosen_settings(run).model_dump()
    if "game" in given:
        given["game"] = game_source(given["game"])
    if "recipe" in given:
        given["recipe"] = given["recipe"].casefold()
    length = {name: given[name] for name in ("steps", "minutes") if name in given}
    if not length and (newest := Checkpoints(run).newest):
        played = {"steps": newest.state.counters.env_steps, "minutes": newest.seconds / 60}
        if any(stored[unit] and amount >= stored[unit] for unit, amount in played.items()):
            length = {"steps": None}  # it has reached its length, so it goes on until stopped
    return {name: value for name, value in given.items() if value != stored[name]} | length


def _prepare_run(state: State, request: HeadRequest) -> AbstractContextManager[prepare.PreparedRun]:
    run, unfinished = request.run, state.read(Unfinished)
    if not run and unfinished and run_folder.holds_run(unfinished.run):
        asked, before = (
            (request.flags, request.config),
            (unfinished.request.flags, unfinished.request.config),
        )
        if asked in (({}, None), before):
            run = unfinished.run
            say(f"{run} was cut short, so it resumes. For a new run, `hotlap cluster down` first.")
            if unfinished.request.listen and not request.listen:
                say(
                    "Without --listen no worker can come back. To admit them: hotlap cluster down; "
                    f"{LastRun(run=run).resuming_command} --listen {unfinished.request.listen}"
                )
    given = user_overrides(request.flags, request.config)
    actors = state.kept_actors(request.kind, given.get("actors"))
    scaled = {"actors": actors} if actors else {}
    if run and run_folder.holds_run(run):
        return prepare.resumed_run(run, _changes(run, given | scaled) | _ON_RAY)
    return prepare.new_run(request.flags | scaled | _ON_RAY, request.config, run, endless=True)


def _remember(state: State, request: HeadRequest, run: Path) -> None:
    last, unfinished = state.read(LastRun), state.read(Unfinished)
    if (
        not request.run
        and last
        and last.run != run
        and (summary := run_folder.read_summary(last.run))
    ):
        say(
            f"This is a new run. To continue the last one instead, from {summary.env_steps:,} "
            f"steps: hotlap cluster down; {last.resuming_command}"
        )
    state.write(LastRun(run=run))
    first_request = unfinished.request if unfinished and unfinished.run == run else request
    state.write(Unfinished(run=run, request=first_request))


def _await_ports(listen: Listen) -> None:
    deadline = time.monotonic() + _PORT_SECONDS
    while taken := [port for port in listen.ports.values() if not is_free(listen.address, port)]:
        if time.monotonic() > deadline:
            raise UserError(
                f"Port {taken[0]} of {listen.address} is in use. Hotlap needs {len(listen.ports)} "
                f"in a row. Give the first: --listen {listen.host}:{listen.ports['join'] + 10}."
            )
        time.sleep(0.2)


def run_head(state: State, request: HeadRequest) -> None:
    listen = parse_listen(request.listen) if request.listen else None
    dashboard_address = own_address(request.dashboard_address, "--dashboard-address")
    if listen:
        _await_ports(listen)
    with contextlib.ExitStack() as stack:
        prepared = stack.enter_context(_prepare_run(state, request))
        _remember(state, request, prepared.run.absolute())
        head = Head(stack, state, prepared, listen, dashboard_address)
        if request.monitoring:
            head.monitoring.start()
        train_and_report(prepared, head)
        state.remove(Unfinished)
