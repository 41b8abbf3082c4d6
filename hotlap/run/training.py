"""Trains a prepared run: starts the roles, supervises them, and shows how the policy plays."""

import contextlib
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from actors.games.registry import facts_of, kind_of
from hotlap.evaluation.best_policy import evaluate_for_selection, is_evaluated
from hotlap.launch.launcher import Launcher
from hotlap.launch.process_launcher import ProcessLauncher
from hotlap.launch.ray_environment import DEEPEST_SOCKET_BYTES
from hotlap.launch.ray_launcher import RayHead, RayLauncher
from hotlap.reports.refresher import Refresher
from hotlap.run.demos import stored_demos
from hotlap.run.machine import share_cores, usable_cores
from hotlap.run.prepare import PreparedRun, architecture_for
from hotlap.run.supervisor import Event, Supervisor
from hotlap.store.policies import weights_file
from hotlap.store.run_folder import LOG_FILE, Summary
from hotlap.store.tensorboard_log import viewing_command
from hotlap.terminal.output import say
from hotlap.terminal.stop_requests import stop_requests
from hotlap_core.config.settings import Settings
from hotlap_core.errors import RunError
from hotlap_core.processes import system
from hotlap_core.storage.scratch import scratch_folder
from hotlap_core.storage.weight_files import POLICY_GROUP, write_weights
from hotlap_core.transport.endpoints import Endpoints, TcpAddress
from hotlap_core.transport.role import Plan


class Cluster(Protocol):
    """What makes a run visible to dashboards and to other machines."""

    ray: RayHead
    tcp_addresses: dict[str, TcpAddress]
    """By the name of the endpoint that each opens."""

    def tick(self, supervisor: Supervisor, events: list[Event]) -> None: ...


def _launcher(settings: Settings, scratch: Path, log: Path, ray: RayHead) -> Launcher:
    if settings.serial:
        from hotlap.launch.serial_launcher import SerialLauncher

        return SerialLauncher()
    return RayLauncher(scratch, log, ray) if settings.ray else ProcessLauncher(scratch, log)


def _plan(prepared: PreparedRun, scratch: Path, tcp_addresses: dict[str, TcpAddress]) -> Plan:
    settings = prepared.settings
    actors, threads = share_cores(settings, prepared.device, usable_cores())
    endpoints = Endpoints.under(f"{'inproc' if settings.serial else 'ipc'}://{scratch}")
    for name, tcp in tcp_addresses.items():
        getattr(endpoints, name).tcp = tcp
    architecture, first_weights = architecture_for(settings), None
    if prepared.first_weights:  # a copy, since the other run may be training and prune its own
        name = write_weights(scratch, "first", architecture, {POLICY_GROUP: prepared.first_weights})
        first_weights = scratch / name
    return Plan(
        first_weights=first_weights,
        demos=stored_demos(prepared.run),
        settings=settings,
        architecture=architecture,
        endpoints=endpoints,
        checkpoint_folder=prepared.checkpoints.folder,
        mirroring=facts_of(prepared.settings).mirroring,
        actors=actors,
        device=prepared.device,
        learner_threads=threads,
    )


def _announce(prepared: PreparedRun, count: int) -> None:
    from learner.devices import describe_device

    settings, newest = prepared.settings, prepared.checkpoints.newest
    emulator = kind_of(settings.game).describe_emulator(settings)
    actors = f"{count} {emulator} actor{'s' * (count > 1)}"
    game, device = facts_of(settings).name, describe_device(settings.precision, prepared.device)
    how = "serial" if settings.serial else "under Ray" if settings.ray else "without Ray"
    say(f"Training {game} on {device} with {actors}, {how}, in {prepared.run}")
    for note in prepared.notes:
        say(note)
    if settings.tensorboard:
        say(f"See it in TensorBoard with: {viewing_command(prepared.run)}")
    if newest:
        say(f"Resuming at {newest.state.counters.env_steps:,} steps.")
        if newest.state.lacks_replay(settings.warmup_steps):
            say("The checkpoint holds too little replay, so it is refilled before learning.")


def _explain(prepared: PreparedRun, error: RunError | OSError) -> RunError:
    kept = "The last checkpoint is kept" if prepared.checkpoints.newest else "Nothing was saved yet"
    return RunError(f"{error}\n{kept}; details are in {prepared.run / LOG_FILE}.")


@contextlib.contextmanager
def _logging_failure(log: Path, serial: bool) -> Iterator[None]:
    """Serial roles have no process of their own to write the log."""
    log.touch()
    try:
        yield
    except Exception as error:
        if serial:
            with contextlib.suppress(OSError), log.open("a", encoding="utf-8") as file:
                traceback.print_exception(error.__context__ or error, file=file)
        raise


def supervise(
    prepared: PreparedRun, cluster: Cluster | None = None, refresh_report: bool = True
) -> Summary:
    """Raises KeyboardInterrupt if it was asked to stop, once it has saved."""
    settings, checkpoints = prepared.settings, prepared.checkpoints
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(scratch_folder(DEEPEST_SOCKET_BYTES)))
        plan = _plan(prepared, scratch, cluster.tcp_addresses if cluster else {})
        stack.enter_context(_logging_failure(prepared.run / LOG_FILE, settings.serial))
        interrupted = stack.enter_context(stop_requests())
        _announce(prepared, plan.actors)
        ray = cluster.ray if cluster else RayHead()
        try:
            launcher = _launcher(settings, scratch, prepared.run / LOG_FILE, ray)
            with (
                contextlib.closing(launcher),
                contextlib.closing(Refresher(prepared.run, scratch)) as refresher,
            ):
                supervisor = Supervisor(prepared, plan, launcher)
                stack.callback(supervisor.close)
                for events in supervisor.run(interrupted):
                    if cluster:
                        cluster.tick(supervisor, events)
                    for each in events if refresh_report and not interrupted() else ():
                        if isinstance(each, Summary):
                            refresher.offer(each)
        except (RunError, OSError) as error:
            raise _explain(prepared, error) from None
        counters, newest = checkpoints.counters, checkpoints.newest
        if (
            settings.evaluation_share
            and newest
            and not (interrupted() or is_evaluated(prepared.run, counters))
        ):
            latest = checkpoints.folder / newest.state.learner_file
            supervisor.add_to_last_checkpoint(evaluate_for_selection(settings, latest, counters))
        stopped = interrupted()
    summary = supervisor.summary
    if stopped or not summary:
        from hotlap.reports.page import write_report  # matplotlib is slow to load

        write_report(prepared.run)
        resuming = ["cluster", "up", "--run"] if cluster else ["resume"]
        saved = f"Saved at {summary.env_steps:,} steps" if summary else "Stopped while starting"
        say(f"{saved}. Continue with: {system.command_line('hotlap', *resuming, prepared.run)}")
        raise KeyboardInterrupt
    return summary


def _show_play(prepared: PreparedRun) -> None:
    from hotlap.evaluation import showcase
    from hotlap.evaluation.episodes import print_episodes

    shown = showcase.record(prepared.run, prepared.settings, weights_file(prepared.run, "best"))
    print_episodes(prepared.run, shown.episodes)
    video = showcase.video_path(prepared.run, shown)
    say(f"No video. {shown.no_video}" if shown.no_video else f"Video: {video}")


def train_and_report(prepared: PreparedRun, cluster: Cluster | None = None) -> Summary:
    summary = supervise(prepared, cluster)
    say(
        f"Played {summary.env_steps:,} steps and made {summary.updates:,} updates in "
        f"{summary.seconds:.0f} s ({summary.steps_per_second:,.0f} steps/s after the warm-up)."
    )
    from hotlap.reports.page import write_report

    try:
        if prepared.settings.evaluation_share:
            _show_play(prepared)
    finally:
        say(f"Report: {write_report(prepared.run)}")
    return summary
