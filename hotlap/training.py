"""A run from the command to its results: checks, then the roles, then the closing races."""

import contextlib
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from actors.games.game_file import Game, game_source, load_game, read_rom
from hotlap import machine, run_folder
from hotlap.checkpoints import Checkpoints
from hotlap.launch.child import write_plan
from hotlap.launch.processes import ProcessLauncher
from hotlap.launch.ray_launcher import RayLauncher
from hotlap.launch.roles import Launcher
from hotlap.run_folder import Summary
from hotlap.supervisor import Supervisor
from hotlap_core.errors import RunError, UserError
from hotlap_core.links import Endpoints
from hotlap_core.recipes import Layer, overlay, resolve
from hotlap_core.records import Architecture
from hotlap_core.role import Plan
from hotlap_core.settings import Settings
from hotlap_core.user_files import read_toml, validated

LOG_FILE = "roles.log"
VIDEO_FILE = "best-race.mp4"
_CLOSING_RACES_PER_TRACK = 3
# A socket's path may have about 104 bytes, and Ray's take 85 below the temporary folder.
_LONGEST_TEMPORARY_PATH = 18


def choose_settings(flags: Layer, config: Path | None) -> Settings:
    chosen = validated(Settings, flags, "Settings").model_dump(exclude_unset=True)
    if config:
        stored = validated(Settings, read_toml(config.expanduser()), config)
        chosen = overlay(stored.model_dump(exclude_unset=True), chosen)
    source = game_source(chosen.get("game", Settings().game))
    return resolve(load_game(source).training, chosen | {"game": source})


def architecture_for(settings: Settings, game: Game) -> Architecture:
    shape = (game.view.height, game.view.width)
    return Architecture(network=settings.network, frame_shape=shape, actions=len(game.actions))


def train(flags: Layer, config: Path | None, run: Path | None) -> Summary:
    began_at = time.monotonic()
    settings = choose_settings(flags, config)
    game = load_game(settings.game)
    fit = _fit(settings, game)
    with run_folder.created(run, game.name, settings) as folder:
        return _run(folder, settings, game, fit, Checkpoints(folder), began_at)


def resume(run: Path, changes: Layer) -> Summary:
    began_at, run = time.monotonic(), run.expanduser()
    settings = run_folder.read_settings(run, changes)
    game = load_game(settings.game)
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
        fit = _fit(settings, game)
        run_folder.write_settings(run, settings)
        return _run(run, settings, game, fit, checkpoints, began_at)


def _fit(settings: Settings, game: Game) -> Layer:
    """The part of the plan that depends on this machine. It refuses what could not run here."""
    read_rom(game, settings.rom)
    from learner.devices import choose_device  # loads torch, so the quick checks come first

    device = choose_device(settings.device)
    actors, threads = machine.share_cores(settings, device, machine.usable_cores())
    machine.check_memory(settings, architecture_for(settings, game), actors)
    return {"device": device, "actors": actors, "learner_threads": threads}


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
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, ask))
        yield asked.is_set


def _launch(plan: Plan, scratch: Path, log: Path) -> Launcher:
    if plan.settings.serial:
        from hotlap.launch.serial import SerialLauncher

        return SerialLauncher(plan)
    write_plan(scratch, plan)
    return RayLauncher(scratch, log) if plan.settings.ray else ProcessLauncher(plan, scratch, log)


def _announce(run: Path, game: Game, plan: Plan) -> None:
    from learner.devices import describe_device

    settings, snapshot = plan.settings, plan.snapshot
    how = "serial" if settings.serial else "under Ray" if settings.ray else "without Ray"
    print(
        f"Training {game.name} on {describe_device(settings.precision, plan.device)} with "
        f"{plan.actors} {settings.emulator} actor{'s' * (plan.actors > 1)}, {how}, in {run}"
    )
    if snapshot:
        print(f"Resuming at {snapshot.counters.env_steps:,} steps.")
        if snapshot.saved_rows < min(snapshot.rows_written, settings.warmup_steps):
            print("The checkpoint holds too little replay, so it is refilled before learning.")
    print(end="", flush=True)


def _run(
    run: Path, settings: Settings, game: Game, fit: Layer, checkpoints: Checkpoints, began_at: float
) -> Summary:
    short = len(tempfile.gettempdir()) <= _LONGEST_TEMPORARY_PATH
    with contextlib.ExitStack() as stack:
        # Only this user can enter it, so its sockets are private, and no ports can collide.
        scratch = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="hotlap-", dir=None if short else "/tmp")
        )
        plan = Plan(
            settings=settings,
            architecture=architecture_for(settings, game),
            endpoints=Endpoints.under(f"{'inproc' if settings.serial else 'ipc'}://{scratch}"),
            checkpoint_folder=checkpoints.folder,
            snapshot=checkpoints.newest.snapshot if checkpoints.newest else None,
            **fit,
        )
        checkpoints.folder.mkdir(exist_ok=True)
        interrupted = stack.enter_context(_stop_requests())
        _announce(run, game, plan)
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
            supervisor.commit(checkpoints.newest.snapshot)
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
        print(f"{saved}. Continue with: hotlap resume {run}", flush=True)
        raise KeyboardInterrupt
    print(
        f"Played {summary.env_steps:,} steps and made {summary.updates:,} updates in "
        f"{summary.seconds:.0f} s ({summary.steps_per_second:,.0f} steps/s after the warm-up).",
        flush=True,
    )
    if settings.evaluation_share:
        races = _CLOSING_RACES_PER_TRACK * len(game.training_tracks)
        print_races(run, evaluate(run, None, races, "best", run / VIDEO_FILE, {}))
        print(f"Video: {run / VIDEO_FILE}")
    print(f"Report: {run / 'report.html'}")
    return summary
