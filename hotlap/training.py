"""A run from the command to its results: checks, then the roles, then the closing races."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from actors.games.game_file import Game
from actors.games.opening import describe_emulator, game_for, open_environment
from hotlap import machine, run_folder
from hotlap.checkpoints import Checkpoints
from hotlap.checks import check_before_training
from hotlap.choosing import capacity_was_chosen, choose_settings
from hotlap.launch.child import write_plan
from hotlap.launch.processes import ProcessLauncher
from hotlap.launch.ray_launcher import RayLauncher
from hotlap.launch.roles import Launcher
from hotlap.progress import say
from hotlap.run_folder import Summary
from hotlap.supervisor import Supervisor
from hotlap_core.errors import RunError, UserError
from hotlap_core.links import Endpoints
from hotlap_core.recipes import Layer
from hotlap_core.records import Architecture
from hotlap_core.role import Plan
from hotlap_core.scratch import scratch_folder
from hotlap_core.settings import Settings

LOG_FILE = "roles.log"
VIDEO_FILE = "best-race.mp4"
_CLOSING_RACES_PER_TRACK = 3
_CHANGEABLE = {
    "steps", "minutes", "actors", "serial", "ray", "device", "emulator", "bizhawk", "rom",
    "replay_capacity", "learning_rate",
}  # fmt: skip
_RAY_SOCKET_BYTES = len("/ray/session_2000-01-01_00-00-00_000000_1234567/sockets/plasma_store")


def architecture_for(settings: Settings, game: Game) -> Architecture:
    shape = (game.view.height, game.view.width)
    return Architecture(network=settings.network, frame_shape=shape, actions=len(game.actions))


def train(flags: Layer, config: Path | None, run: Path | None) -> Summary:
    began_at = time.monotonic()
    settings = choose_settings(flags, config)
    game = game_for(settings)
    run_folder.refuse_used(run)
    fit = _fit(settings, game, may_shrink=not capacity_was_chosen(settings, flags, config))
    with run_folder.created(run, game.name, fit.settings) as folder:
        return _run(folder, game, fit, Checkpoints(folder), began_at)


def resume(run: Path, changes: Layer) -> Summary:
    began_at, run = time.monotonic(), run.expanduser()
    if fixed := changes.keys() - _CHANGEABLE:
        raise UserError(f"{', '.join(sorted(fixed))} cannot change on resume. Start a new run.")
    settings = run_folder.read_settings(run, changes)
    game = game_for(settings)
    with run_folder.locked(run):
        checkpoints = Checkpoints(run)
        checkpoints.check_files()
        if manifest := checkpoints.newest:
            played = manifest.snapshot.counters.env_steps
            if settings.steps and settings.steps < played:
                raise UserError(f"{run} has played {played:,} steps. --steps is a total: raise it.")
            if manifest.architecture != architecture_for(settings, game):
                raise UserError(
                    f"The network, view or actions differ from the checkpoint's "
                    f"({manifest.architecture}). Put them back, or start a new run."
                )
        fit = _fit(settings, game, may_shrink=False)
        run_folder.write_settings(run, settings)
        return _run(run, game, fit, checkpoints, began_at)


class _Fit(NamedTuple):
    """The part of a run that depends on this machine."""

    settings: Settings
    device: str
    actors: int
    learner_threads: int
    notes: list[str]


def _fit(settings: Settings, game: Game, may_shrink: bool) -> _Fit:
    """Refuses what could not run here, before there is a folder or a role."""
    with contextlib.closing(open_environment(settings)) as environment:
        notes = check_before_training(environment)
    from learner.devices import choose_device  # loads torch, so the other checks come first

    device = choose_device(settings.device)
    actors, threads = machine.share_cores(settings, device, machine.usable_cores())
    capacity = machine.fit_replay(settings, architecture_for(settings, game), actors, may_shrink)
    if capacity < settings.replay_capacity:
        notes.append(f"The replay holds {capacity:,} steps, which is what fits in memory.")
    fitted = settings.model_copy(update={"replay_capacity": capacity})
    return _Fit(fitted, device, actors, threads, notes)


@contextlib.contextmanager
def _stop_requests() -> Iterator[Callable[[], bool]]:
    """The first Ctrl-C or SIGTERM asks for a save. A second one interrupts at once."""
    asked = threading.Event()

    def ask(*_: object) -> None:
        if asked.is_set():
            raise KeyboardInterrupt
        asked.set()

    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            # A closed terminal saves too, unless nohup has asked the run to go on.
            hangs_up = signal.getsignal(signal.SIGHUP) != signal.SIG_IGN
            for number in (signal.SIGINT, signal.SIGTERM, *[signal.SIGHUP] * hangs_up):
                stack.callback(signal.signal, number, signal.signal(number, ask))
        yield asked.is_set


def _launch(plan: Plan, scratch: Path, log: Path) -> Launcher:
    if plan.settings.serial:
        from hotlap.launch.serial import SerialLauncher

        return SerialLauncher(plan)
    write_plan(scratch, plan)
    return RayLauncher(scratch, log) if plan.settings.ray else ProcessLauncher(plan, scratch, log)


def _announce(run: Path, game: Game, plan: Plan, notes: list[str]) -> None:
    from learner.devices import describe_device

    settings, snapshot = plan.settings, plan.snapshot
    actors = f"{plan.actors} {describe_emulator(settings)} actor{'s' * (plan.actors > 1)}"
    how = "serial" if settings.serial else "under Ray" if settings.ray else "without Ray"
    say(
        f"Training {game.name} on {describe_device(settings.precision, plan.device)} with "
        f"{actors}, {how}, in {run}"
    )
    for note in notes:
        say(note)
    if snapshot:
        say(f"Resuming at {snapshot.counters.env_steps:,} steps.")
        if snapshot.lacks_replay(settings.warmup_steps):
            say("The checkpoint holds too little replay, so it is refilled before learning.")


def _run(run: Path, game: Game, fit: _Fit, checkpoints: Checkpoints, began_at: float) -> Summary:
    settings = fit.settings
    with contextlib.ExitStack() as stack:
        # Sockets in a private folder need no keys, and have no ports to collide on.
        scratch = stack.enter_context(scratch_folder(_RAY_SOCKET_BYTES))
        plan = Plan(
            settings=settings,
            architecture=architecture_for(settings, game),
            endpoints=Endpoints.under(f"{'inproc' if settings.serial else 'ipc'}://{scratch}"),
            checkpoint_folder=checkpoints.folder,
            snapshot=checkpoints.newest.snapshot if checkpoints.newest else None,
            actors=fit.actors,
            device=fit.device,
            learner_threads=fit.learner_threads,
        )
        checkpoints.folder.mkdir(exist_ok=True)
        interrupted = stack.enter_context(_stop_requests())
        _announce(run, game, plan, fit.notes)
        supervisor = Supervisor(run, plan, checkpoints, began_at)
        stack.callback(supervisor.close)
        try:
            with contextlib.closing(_launch(plan, Path(scratch), run / LOG_FILE)) as launcher:
                supervisor.run(launcher, interrupted)
        except RunError as error:
            kept = "The last checkpoint is kept" if checkpoints.newest else "Nothing was saved yet"
            log = "" if settings.serial else f"; details are in {run / LOG_FILE}"
            raise RunError(f"{error}\n{kept}{log}.") from None
        if settings.evaluation_share and not interrupted():
            from hotlap.evaluation import race_latest

            assert checkpoints.newest
            supervisor.record_evaluation(race_latest(settings, checkpoints))
            supervisor.commit(checkpoints.newest.number, checkpoints.newest.snapshot)
        stopped = interrupted()
    return _conclude(run, settings, game, supervisor.summary, stopped)


def _conclude(
    run: Path, settings: Settings, game: Game, summary: Summary | None, stopped: bool
) -> Summary:
    from hotlap.evaluation import evaluate, print_races
    from hotlap.report import write_report

    write_report(run)
    if stopped or not summary:
        saved = f"Saved at {summary.env_steps:,} steps" if summary else "Stopped while starting"
        say(f"{saved}. Continue with: hotlap resume {run}")
        raise KeyboardInterrupt
    say(
        f"Played {summary.env_steps:,} steps and made {summary.updates:,} updates in "
        f"{summary.seconds:.0f} s ({summary.steps_per_second:,.0f} steps/s after the warm-up).",
    )
    if settings.evaluation_share:
        races = _CLOSING_RACES_PER_TRACK * len(game.training_tracks)
        print_races(run, evaluate(run, None, races, "best", run / VIDEO_FILE, {}))
        say(f"Video: {run / VIDEO_FILE}")
    say(f"Report: {run / 'report.html'}")
    return summary
