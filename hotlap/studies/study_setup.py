"""The command's side of a study: its folder, and the child process that talks to Ray."""

import contextlib
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from actors.games.kind import GAME_FILE
from actors.games.racing.standalone_game import is_same_game
from hotlap.launch.ray_driver import run_ray_driver
from hotlap.run import machine, prepare
from hotlap.run.first_weights import fitting_weights
from hotlap.store import run_folder
from hotlap.terminal.output import say
from hotlap_core.config.parsing import expanded
from hotlap_core.config.settings import MOST_ACTORS, Settings
from hotlap_core.errors import UserError
from hotlap_core.records import Record

LOG_FILE = "trials.log"
MOST_TRIALS = 10_000


def choose_folder(chosen: Path | None, name: str, identity: object) -> Path:
    """The same line gives the same folder, so repeating it resumes."""
    tag = zlib.crc32(repr(identity).encode())
    return expanded(chosen) if chosen else Path("runs", f"{run_folder.folder_stem(name)}-{tag:08x}")


def check_trial_count(trials: int, seeds: int) -> None:
    if seeds < 1 or trials > MOST_TRIALS:
        raise UserError(f"A study takes at least one seed, and at most {MOST_TRIALS:,} trials.")


def trials_at_once(every: Sequence[Settings], wanted: int | None) -> int:
    """Also refuses trials that could not run here."""
    if wanted is not None and not 1 <= wanted <= MOST_ACTORS:
        raise UserError(f"--jobs must be from 1 to {MOST_ACTORS}.")
    sizes = [machine.serial_bytes(each, prepare.architecture_for(each)) for each in every]
    prepare.refuse_private_code(every[0])
    for each in every:
        fitting_weights(each, prepare.architecture_for(each))
    largest = every[sizes.index(max(sizes))]
    device, notes = prepare.check_here(largest)
    prepare.fitting_capacity(largest, device)
    for note in notes:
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
        _refuse_edited_game(folder, settings)
        (folder / LOG_FILE).touch()
        yield


def run_study(module: str, plan: Record, folder: Path, token: str | None = None) -> Iterator[Path]:
    try:
        yield from run_ray_driver(module, plan, folder / LOG_FILE, "study", token)
    except KeyboardInterrupt:
        say("Stopped. The same command goes on from each trial's last checkpoint.")
        raise
