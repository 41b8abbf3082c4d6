"""The run folder: making it, locking it, and its settings and summary."""

import contextlib
import itertools
import re
import time
from collections.abc import Iterator
from pathlib import Path

import tomli_w
from filelock import FileLock, Timeout
from pydantic import ValidationError

from hotlap.choosing import checked, refuse_racing_settings
from hotlap_core.drafts import write_atomically
from hotlap_core.errors import UserError
from hotlap_core.recipes import Layer, overlay
from hotlap_core.records import Counters
from hotlap_core.settings import Settings
from hotlap_core.user_files import read_toml, validated

SETTINGS_FILE = "settings.toml"
SUMMARY_FILE = "summary.json"
REPORT_FILE = "report.html"
LOG_FILE = "roles.log"
_LOCK_FILE = ".lock"
_RUNS_FOLDER = Path("runs")


class Summary(Counters):
    """summary.json, as of the newest checkpoint."""

    run: Path
    seconds: float
    steps_per_second: float
    """After the warm-up."""
    replay_transitions: int
    replay_capacity: int
    replay_bytes: int
    actors: int
    device: str
    complete: bool


def read_summary(folder: Path) -> Summary | None:
    try:
        return Summary.model_validate_json((folder / SUMMARY_FILE).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None  # the next checkpoint writes it again


def newest_run(game: str) -> Path | None:
    """Of those under ./runs that have a checkpoint."""
    summaries = _RUNS_FOLDER.glob(f"*/{SUMMARY_FILE}")
    for path in sorted(summaries, key=lambda each: -each.stat().st_mtime):
        with contextlib.suppress(UserError):
            if read_settings(path.parent).game == game:
                return path.parent
    return None


def holds_run(folder: Path) -> bool:
    return (folder / SETTINGS_FILE).exists()


def refuse_used(folder: Path | None) -> None:
    if not folder or not folder.is_dir():
        return
    if holds_run(folder):
        raise UserError(
            f"{folder} already holds a run. Continue it with `hotlap resume {folder}`, "
            "or choose another --run."
        )
    if any(path.name != _LOCK_FILE for path in folder.iterdir()):
        raise UserError(f"{folder} is not empty. Choose a new folder for --run.")


def folder_stem(name: str) -> str:
    return re.sub(r"[^\w.=+-]+", "-", name).strip(".-")[:80] or "run"


def make_folder(chosen: Path | None, game_name: str) -> Path:
    try:
        return _make_folder(chosen, game_name)
    except OSError as error:
        raise UserError(f"Cannot make {error.filename}: {error.strerror}. Change --run.") from None


def _make_folder(chosen: Path | None, game_name: str) -> Path:
    if chosen:
        chosen.mkdir(parents=True, exist_ok=True)
        return chosen
    stem = f"{folder_stem(game_name)}-{time.strftime('%Y%m%d-%H%M%S')}"
    names = itertools.chain([stem], (f"{stem}-{n}" for n in itertools.count(2)))
    _RUNS_FOLDER.mkdir(exist_ok=True)
    while True:
        with contextlib.suppress(FileExistsError):
            folder = _RUNS_FOLDER / next(names)
            folder.mkdir()
            return folder


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[Path]:
    """The system frees the lock when its process dies, so it is never stale."""
    lock = FileLock(folder / _LOCK_FILE)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise UserError(f"Another command is writing to {folder}. Stop it first.") from None
    try:
        yield folder
    finally:
        lock.release()


@contextlib.contextmanager
def created(chosen: Path | None, game_name: str, settings: Settings) -> Iterator[Path]:
    with locked(make_folder(chosen, game_name)) as folder:
        refuse_used(folder)  # under the lock, in case two commands began together
        write_settings(folder, settings)
        yield folder


def write_settings(folder: Path, settings: Settings) -> None:
    values = settings.model_dump(mode="json", exclude_none=True)
    write_atomically(folder / SETTINGS_FILE, tomli_w.dumps(values))


def read_settings(folder: Path, changes: Layer | None = None) -> Settings:
    path = folder / SETTINGS_FILE
    if not path.is_file():
        raise UserError(f"{folder} is not a run folder: it has no {SETTINGS_FILE}.")
    stored = validated(Settings, read_toml(path), path).model_dump()
    settings = validated(Settings, overlay(stored, checked(changes or {})), "Settings")
    settings.check_together()
    refuse_racing_settings(settings.game, vars(settings))
    return settings
