"""The command's side of a study: its folder, and the child process that talks to Ray."""

import contextlib
import time
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from actors.games.kept_game import GAME_FILE, is_same_game
from actors.games.opening import is_racing
from hotlap import jobs, machine, run_folder
from hotlap.first_weights import fitting_weights
from hotlap.launch.child import Child
from hotlap.launch.ray_environment import DEEPEST_SOCKET_BYTES, private_ray_environment
from hotlap.progress import say
from hotlap.stop_requests import stop_requests
from hotlap_core.errors import RunError, UserError
from hotlap_core.keys import new_secret
from hotlap_core.records import Record
from hotlap_core.scratch import scratch_folder
from hotlap_core.settings import MOST_ACTORS, Settings

LOG_FILE = "trials.log"
ORDER_FILE = "order.json"
MOST_TRIALS = 10_000
_POLL_SECONDS = 0.5


def usual_folder(command: str, game_name: str, identity: object) -> Path:
    """The same line gives the same folder, so repeating it resumes."""
    tag = zlib.crc32(repr(identity).encode())
    return Path("runs", f"{command}-{run_folder.folder_stem(game_name)}-{tag:08x}")


def check_trial_count(trials: int, seeds: int) -> None:
    if seeds < 1 or trials > MOST_TRIALS:
        raise UserError(f"A study takes at least one seed, and at most {MOST_TRIALS:,} trials.")


def trials_at_once(every: Sequence[Settings], wanted: int | None) -> int:
    """Also refuses trials that could not run here."""
    if wanted is not None and not 1 <= wanted <= MOST_ACTORS:
        raise UserError(f"--jobs must be from 1 to {MOST_ACTORS}.")
    sizes = [machine.serial_bytes(each, jobs.architecture_for(each)) for each in every]
    jobs.refuse_private_game(every[0])
    for each in every:
        fitting_weights(each, jobs.architecture_for(each))
    largest = every[sizes.index(max(sizes))]
    for note in jobs.fit_here(largest, *jobs.check_here(largest), may_shrink=False).notes:
        say(note)
    return wanted or max(1, min(machine.usable_cores(), machine.available_bytes() // max(sizes)))


def _refuse_edited_game(folder: Path, settings: Settings) -> None:
    """Trials from before an edit of the game or a start would not compare with new ones."""
    one_of_each_variant = {path.parents[1]: path.parent for path in folder.glob(f"*/*/{GAME_FILE}")}
    for run in one_of_each_variant.values():
        now = {"game": settings.game, "rom": settings.rom, "any_rom": True}
        if not is_same_game(run, run_folder.read_chosen_settings(run).model_copy(update=now)):
            raise UserError(
                f"The game, its ROM or a start has changed since {run} was played. "
                "Name a new folder with --run."
            )


@contextlib.contextmanager
def study_folder(folder: Path, settings: Settings) -> Iterator[None]:
    if not (folder / LOG_FILE).exists():
        run_folder.refuse_used(folder)
    with run_folder.locked(run_folder.make_folder(folder, "")):
        if is_racing(settings.game):
            _refuse_edited_game(folder, settings)
        (folder / LOG_FILE).touch()
        yield


def hosted(module: str, order: Record, folder: Path, token: str | None = None) -> Iterator[Path]:
    """Runs the module on the order. Yields its working folder twice a second, and when it ends."""
    with scratch_folder(DEEPEST_SOCKET_BYTES) as name, stop_requests() as stopped:
        scratch = Path(name)
        (scratch / ORDER_FILE).write_text(order.model_dump_json(), encoding="utf-8")
        environment = private_ray_environment(scratch, token or new_secret())
        with contextlib.closing(Child([module], scratch, folder / LOG_FILE, environment)) as host:
            while not (ending := host.ending("study")):
                yield scratch
                if stopped():
                    say("Stopped. The same command goes on from each trial's last checkpoint.")
                    raise KeyboardInterrupt
                time.sleep(_POLL_SECONDS)
            yield scratch
            if not host.succeeded:
                raise RunError(
                    f"{ending.cause}\nDetails are in {folder / LOG_FILE}. The same command resumes."
                )
