"""Carries out a job: starts the roles, supervises them, and shows how it plays."""

import contextlib
import shlex
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from actors.games.opening import describe_emulator
from hotlap.best_policy import is_judged, judge
from hotlap.jobs import Job, architecture_for
from hotlap.launch.processes import ProcessLauncher
from hotlap.launch.ray_environment import DEEPEST_SOCKET_BYTES
from hotlap.launch.ray_launcher import RayHead, RayLauncher
from hotlap.launch.roles import Launcher
from hotlap.policies import weights_file
from hotlap.progress import say
from hotlap.reports.refresher import Refresher
from hotlap.run_folder import LOG_FILE, Summary
from hotlap.stop_requests import stop_requests
from hotlap.supervisor import News, Supervisor
from hotlap_core.errors import RunError
from hotlap_core.links import Door, Endpoints
from hotlap_core.role import Plan
from hotlap_core.scratch import scratch_folder
from hotlap_core.settings import Settings
from hotlap_core.weight_files import POLICY_GROUP, write_weights


class Cluster(Protocol):
    """What makes a run visible to dashboards and to other machines."""

    ray: RayHead
    doors: dict[str, Door]
    """By the name of the endpoint that each opens."""

    def attend(self, supervisor: Supervisor, news: list[News]) -> None: ...


def _launcher(settings: Settings, scratch: Path, log: Path, ray: RayHead) -> Launcher:
    if settings.serial:
        from hotlap.launch.serial import SerialLauncher

        return SerialLauncher()
    return RayLauncher(scratch, log, ray) if settings.ray else ProcessLauncher(scratch, log)


def _plan(job: Job, scratch: Path, doors: dict[str, Door]) -> Plan:
    fit = job.fit
    # Sockets in a private folder need no keys, and have no ports to collide on.
    endpoints = Endpoints.under(f"{'inproc' if fit.settings.serial else 'ipc'}://{scratch}")
    for name, door in doors.items():
        getattr(endpoints, name).door = door
    architecture, first_weights = architecture_for(fit.settings), None
    if job.first_weights:  # a copy, since the other run may be training and prune its own
        name = write_weights(scratch, "first", architecture, {POLICY_GROUP: job.first_weights})
        first_weights = scratch / name
    return Plan(
        first_weights=first_weights,
        settings=fit.settings,
        architecture=architecture,
        endpoints=endpoints,
        checkpoint_folder=job.checkpoints.folder,
        mirrored_actions=job.game.mirrored_actions,
        actors=fit.actors,
        device=fit.device,
        learner_threads=fit.learner_threads,
    )


def _announce(job: Job) -> None:
    from learner.devices import describe_device

    fit, settings, newest = job.fit, job.fit.settings, job.checkpoints.newest
    actors = f"{fit.actors} {describe_emulator(settings)} actor{'s' * (fit.actors > 1)}"
    how = "serial" if settings.serial else "under Ray" if settings.ray else "without Ray"
    say(
        f"Training {job.game.name} on {describe_device(settings.precision, fit.device)} with "
        f"{actors}, {how}, in {job.run}"
    )
    for note in fit.notes:
        say(note)
    if newest:
        say(f"Resuming at {newest.snapshot.counters.env_steps:,} steps.")
        if newest.snapshot.lacks_replay(settings.warmup_steps):
            say("The checkpoint holds too little replay, so it is refilled before learning.")


def _explain(job: Job, error: RunError | OSError) -> RunError:
    kept = "The last checkpoint is kept" if job.checkpoints.newest else "Nothing was saved yet"
    return RunError(f"{error}\n{kept}; details are in {job.run / LOG_FILE}.")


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


def supervise(job: Job, cluster: Cluster | None = None, refresh_report: bool = True) -> Summary:
    """Raises KeyboardInterrupt if it was asked to stop, once it has saved."""
    settings, checkpoints = job.fit.settings, job.checkpoints
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(scratch_folder(DEEPEST_SOCKET_BYTES)))
        plan = _plan(job, scratch, cluster.doors if cluster else {})
        stack.enter_context(_logging_failure(job.run / LOG_FILE, settings.serial))
        interrupted = stack.enter_context(stop_requests())
        _announce(job)
        ray = cluster.ray if cluster else RayHead()
        try:
            launcher = _launcher(settings, scratch, job.run / LOG_FILE, ray)
            with (
                contextlib.closing(launcher),
                contextlib.closing(Refresher(job.run, scratch)) as refresher,
            ):
                supervisor = Supervisor(job.run, plan, checkpoints, launcher, job.began_at)
                stack.callback(supervisor.close)
                for news in supervisor.run(interrupted):
                    if cluster:
                        cluster.attend(supervisor, news)
                    for each in news if refresh_report and not interrupted() else ():
                        if isinstance(each, Summary):
                            refresher.offer(each)
        except (RunError, OSError) as error:
            raise _explain(job, error) from None
        counters, newest = checkpoints.counters, checkpoints.newest
        if (
            settings.evaluation_share
            and newest
            and not (interrupted() or is_judged(job.run, counters))
        ):
            latest = checkpoints.folder / newest.snapshot.learner_file
            supervisor.add_to_last_checkpoint(judge(settings, latest, counters))
        stopped = interrupted()
    summary = supervisor.summary
    if stopped or not summary:
        from hotlap.reports.page import write_report  # matplotlib is slow to load

        write_report(job.run)
        resuming = "hotlap cluster up --run" if cluster else "hotlap resume"
        saved = f"Saved at {summary.env_steps:,} steps" if summary else "Stopped while starting"
        say(f"{saved}. Continue with: {resuming} {shlex.quote(str(job.run))}")
        raise KeyboardInterrupt
    return summary


def _show_play(job: Job) -> None:
    from hotlap.evaluation import print_episodes
    from hotlap.reports import showcase

    shown = showcase.record(job.run, job.fit.settings, weights_file(job.run, "best"))
    print_episodes(job.run, shown.episodes)
    video = showcase.video_path(job.run, shown)
    say(f"No video. {shown.no_video}" if shown.no_video else f"Video: {video}")


def carry_out(job: Job, cluster: Cluster | None = None) -> Summary:
    summary = supervise(job, cluster)
    say(
        f"Played {summary.env_steps:,} steps and made {summary.updates:,} updates in "
        f"{summary.seconds:.0f} s ({summary.steps_per_second:,.0f} steps/s after the warm-up).",
    )
    from hotlap.reports.page import write_report

    try:
        if job.fit.settings.evaluation_share:
            _show_play(job)
    finally:
        say(f"Report: {write_report(job.run)}")
    return summary
