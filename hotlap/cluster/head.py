"""The head's supervisor: an ordinary run, with a gate, an exporter and dashboards around it."""

import contextlib
import math
import secrets
import time
from contextlib import AbstractContextManager
from pathlib import Path

from prometheus_client import start_http_server

from actors.games.opening import game_source
from hotlap import jobs, run_folder
from hotlap.checkpoints import Checkpoints
from hotlap.choosing import chosen_layer
from hotlap.cluster import shared_game
from hotlap.cluster.addresses import (
    LOOPBACK,
    Listen,
    free_port,
    is_free,
    own_address,
    parse_listen,
    write_code,
)
from hotlap.cluster.exporter import Exporter
from hotlap.cluster.gate import Gate
from hotlap.cluster.monitoring import Monitoring
from hotlap.cluster.overview import Overview
from hotlap.cluster.protocol import Welcome
from hotlap.cluster.state import HeadOrder, LastRun, RayAccess, Scale, State, Unfinished
from hotlap.cluster.status import ClusterStatus
from hotlap.crew import HEAD
from hotlap.launch.ray_launcher import RayHead
from hotlap.progress import say
from hotlap.supervisor import News, Supervisor
from hotlap.training import carry_out
from hotlap_core.errors import UserError
from hotlap_core.keys import new_secret
from hotlap_core.links import Door
from hotlap_core.recipes import Layer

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
        job: jobs.Job,
        listen: Listen | None,
        dashboard_address: str,
    ) -> None:
        self._state = state
        settings, address = job.fit.settings, listen.address if listen else LOOPBACK
        self.ray = RayHead(
            address=address,
            port=listen.ports["ray"] if listen else free_port(address),
            metrics_port=free_port(address),
            dashboard_address=dashboard_address,
            dashboard_port=free_port(dashboard_address, _RAY_DASHBOARD_PORT),
        )
        state.write(RayAccess(address=f"{address}:{self.ray.port}", token=self.ray.token))
        self.doors: dict[str, Door] = {}
        self._gate = stack.enter_context(self._open_gate(job, listen)) if listen else None
        self._overview = Overview(str(job.run.absolute()), address, settings.replay_ratio)
        self._exporter = Exporter(settings, job.game.training_tracks)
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

    def _open_gate(self, job: jobs.Job, listen: Listen) -> AbstractContextManager[Gate]:
        secret = new_secret()
        for name in ("chunks", "weights", "reports"):
            self.doors[name] = Door(host=listen.address, port=listen.ports[name], secret=secret)
        settings, game, states = shared_game.pack(job.fit.settings)
        welcome = Welcome(
            incarnation=secrets.randbits(63),
            settings=settings,
            architecture=jobs.architecture_for(job.fit.settings),
            game=game,
            states=states,
            doors=self.doors,
            ray_address=listen.address,
            ray_port=listen.ports["ray"],
            ray_token=self.ray.token,
        )
        lasting = self._state.lasting_secret("cluster-secret")
        door = Door(host=listen.address, port=listen.ports["gate"], secret=lasting)
        self._state.write_text(
            "join-code", write_code(door.model_copy(update={"host": listen.host}))
        )
        return contextlib.closing(Gate(door, welcome))

    def attend(self, supervisor: Supervisor, news: list[News]) -> None:
        for each in news:
            self._overview.note(each, supervisor.crew.seconds)
            self._exporter.note(each)
        if self._gate:
            self._gate.attend(supervisor.crew, self._status)
        if time.monotonic() - self._published_at >= _STATUS_SECONDS:
            self._published_at = time.monotonic()
            if scale := self._state.read(Scale):
                supervisor.crew.staff(HEAD, HEAD, scale.actors)
            self._publish(supervisor)

    def _publish(self, supervisor: Supervisor) -> None:
        gate, monitoring = self._gate, self.monitoring
        visitors = list(gate.visitors.values()) if gate else []
        self._status = status = self._overview.status(supervisor.crew, visitors)
        status.monitoring_settled = monitoring.settled  # first, as its thread sets it last
        status.urls, status.notes = self._urls | monitoring.urls, monitoring.notes
        self._state.show(status)
        links = [supervisor.reports, gate.link] if gate else [supervisor.reports]
        self._exporter.publish(status, sum(link.rejected_messages for link in links))
        targets = {HEAD: f"{self.ray.address}:{self.ray.metrics_port}"}
        for visitor in visitors:
            if not (visitor.lost or visitor.presence.problem):
                targets[visitor.name] = (
                    f"{visitor.presence.address}:{visitor.presence.metrics_port}"
                )
        monitoring.scrape("ray", targets)


def _changes(run: Path, given: Layer) -> Layer:
    """What the order asks of an existing run, so that the line that began a run also resumes it."""
    stored = run_folder.read_chosen_settings(run).model_dump()
    if "game" in given:
        given["game"] = game_source(given["game"])
    if "recipe" in given:
        given["recipe"] = given["recipe"].casefold()
    length = {name: given[name] for name in ("steps", "minutes") if name in given}
    if not length and (newest := Checkpoints(run).newest):
        played = {"steps": newest.snapshot.counters.env_steps, "minutes": newest.seconds / 60}
        if any(stored[unit] and amount >= stored[unit] for unit, amount in played.items()):
            length = {"steps": None}  # it has reached its length, so it goes on until stopped
    return {name: value for name, value in given.items() if value != stored[name]} | length


def _open_job(state: State, order: HeadOrder) -> AbstractContextManager[jobs.Job]:
    run, unfinished = order.run, state.read(Unfinished)
    if not run and unfinished and run_folder.holds_run(unfinished.run):
        asked, before = (
            (order.flags, order.config),
            (unfinished.order.flags, unfinished.order.config),
        )
        if asked in (({}, None), before):
            run = unfinished.run
            say(f"{run} was cut short, so it resumes. For a new run, `hotlap cluster down` first.")
            if unfinished.order.listen and not order.listen:
                say(
                    "Without --listen no worker can come back. To admit them: hotlap cluster down; "
                    f"{LastRun(run=run).resuming_command} --listen {unfinished.order.listen}"
                )
    given = chosen_layer(order.flags, order.config)
    actors = state.kept_actors(order.kind, given.get("actors"))
    scaled = {"actors": actors} if actors else {}
    if run and run_folder.holds_run(run):
        return jobs.resumed(run, _changes(run, given | scaled) | _ON_RAY)
    return jobs.begun(order.flags | scaled | _ON_RAY, order.config, run, endless=True)


def _remember(state: State, order: HeadOrder, run: Path) -> None:
    last, unfinished = state.read(LastRun), state.read(Unfinished)
    if (
        not order.run
        and last
        and last.run != run
        and (summary := run_folder.read_summary(last.run))
    ):
        say(
            f"This is a new run. To continue the last one instead, from {summary.env_steps:,} "
            f"steps: hotlap cluster down; {last.resuming_command}"
        )
    state.write(LastRun(run=run))
    first_order = unfinished.order if unfinished and unfinished.run == run else order
    state.write(Unfinished(run=run, order=first_order))


def _await_ports(listen: Listen) -> None:
    deadline = time.monotonic() + _PORT_SECONDS
    while taken := [port for port in listen.ports.values() if not is_free(listen.address, port)]:
        if time.monotonic() > deadline:
            raise UserError(
                f"Port {taken[0]} of {listen.address} is in use. Choose {len(listen.ports)} others "
                f"by the first, as in --listen {listen.host}:{listen.ports['gate'] + 10}."
            )
        time.sleep(0.2)


def run_head(state: State, order: HeadOrder) -> None:
    listen = parse_listen(order.listen) if order.listen else None
    dashboard_address = own_address(order.dashboard_address, "--dashboard-address")
    if listen:
        _await_ports(listen)
    with contextlib.ExitStack() as stack:
        job = stack.enter_context(_open_job(state, order))
        _remember(state, order, job.run.absolute())
        head = Head(stack, state, job, listen, dashboard_address)
        if order.monitoring:
            head.monitoring.start()
        carry_out(job, head)
        state.remove(Unfinished)
