"""This machine's one cluster supervisor, and the private folder through which commands reach it."""

import contextlib
import os
import shlex
import socket
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, TypeVar

import psutil
from filelock import FileLock, Timeout
from pydantic import ValidationError

from hotlap.progress import say
from hotlap_core.errors import UserError
from hotlap_core.keys import new_secret
from hotlap_core.records import Record
from hotlap_core.spelling import expanded

HOME_VARIABLE = "HOTLAP_HOME"
FOREGROUND_FLAG = "--foreground"
_SUPERVISOR_ARGUMENTS = ["-P", "-m", "hotlap.cluster.daemon"]
_LOCK_SECONDS = 5.0
_RESTORE_SECONDS = 3.0
_SAME_START_SECONDS = 0.1

Kind = Literal["head", "worker"]
Kept = TypeVar("Kept", bound=Record)


class HeadOrder(Record):
    kind: ClassVar[Kind] = "head"
    flags: dict[str, Any]
    config: Path | None
    run: Path | None
    listen: str | None
    dashboard_address: str
    monitoring: bool


class WorkerOrder(Record):
    kind: ClassVar[Kind] = "worker"
    code: str
    flags: dict[str, Any]


class RayAccess(Record):
    address: str
    token: str


class Scale(Record):
    """It outlasts the supervisor, until one starts with a number of its own."""

    kind: Kind
    actors: int


class LastRun(Record):
    run: Path

    @property
    def resuming_command(self) -> str:
        return f"hotlap cluster up --run {shlex.quote(str(self.run))}"


class Unfinished(Record):
    """A run that neither reached its length nor was brought down."""

    run: Path
    order: HeadOrder


class Outcome(Record):
    exit_status: int
    message: str


class Identity(Record):
    kind: Kind
    pid: int
    start_seconds: float
    """Since the machine booted, which setting the clock does not change."""


def _start_seconds(process: psutil.Process) -> float:
    return process.create_time() - psutil.boot_time()


def _write_privately(path: Path, text: str) -> None:
    """Only this user can read it, and a reader never finds a part of it."""
    draft = path.with_name(f"{path.name}.{os.getpid()}.draft")
    draft.touch(mode=0o600)
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


class Running(NamedTuple):
    pid: int
    kind: Kind
    folder: Path


def running_supervisors() -> Iterator[Running]:
    """This user's, known by the command line that `State.supervisor_command` gave them."""
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.uids().real != os.getuid():
                continue
            match process.cmdline()[1:6]:
                case [*start, "head" | "worker" as kind, folder] if start == _SUPERVISOR_ARGUMENTS:
                    yield Running(process.pid, kind, Path(folder))


class State:
    """Each kind of record is one file, named after its class."""

    def __init__(self, folder: Path | None = None) -> None:
        # By host name, since workstations often share a home folder.
        usual = Path(
            os.getenv("XDG_STATE_HOME") or "~/.local/state", "hotlap", socket.gethostname()
        )
        self.folder = folder or expanded(os.getenv(HOME_VARIABLE) or usual).resolve()
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.log = self.folder / "supervisor.log"
        self._written: dict[Path, str] = {}
        self._writing = threading.Lock()

    def _path(self, kind: type[Record]) -> Path:
        return self.folder / f"{kind.__name__}.json"

    def write_text(self, name: str, text: str) -> None:
        with self._writing:
            self._written[self.folder / name] = text
            _write_privately(self.folder / name, text)

    def restore(self) -> None:
        """Writes again whatever this process wrote that has gone. It does not make the folder."""
        identity = self._path(Identity)  # last, since commands take it to mean that all is there
        with self._writing:
            for path in sorted(self._written, key=identity.__eq__):
                with contextlib.suppress(OSError):
                    if not path.exists():
                        _write_privately(path, self._written[path])

    def write(self, record: Record) -> None:
        self.write_text(self._path(type(record)).name, record.model_dump_json())

    def show(self, status: Record) -> None:
        """A full or absent home folder must not end a run whose own disk is sound."""
        with contextlib.suppress(OSError):
            self.write(status)

    def read(self, kind: type[Kept]) -> Kept | None:
        """None too if it cannot be read, or if a power cut has emptied it."""
        with contextlib.suppress(OSError, ValidationError):
            return kind.model_validate_json(self._path(kind).read_bytes())
        return None

    def remove(self, *kinds: type[Record]) -> None:
        with self._writing:
            for path in map(self._path, kinds):
                self._written.pop(path, None)
                path.unlink(missing_ok=True)

    def lasting_secret(self, name: str) -> str:
        """Made once, and the same after every restart. Deleting it is the way to get a new one."""
        path = self.folder / name
        if not (path.exists() and path.stat().st_size):
            _write_privately(path, new_secret())
        return path.read_text(encoding="utf-8")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Held while a supervisor is started or stopped."""
        lock = FileLock(self.folder / "lock")
        try:
            lock.acquire(_LOCK_SECONDS)
        except Timeout:
            raise UserError("Another command is stopping the cluster. Wait for it.") from None
        try:
            yield
        finally:
            lock.release()

    def kept_actors(self, kind: Kind, asked: int | None) -> int | None:
        """The number from an earlier `scale`. A start that asks for its own number drops that."""
        if (scale := self.read(Scale)) and scale.kind == kind and not asked:
            say(f"`hotlap cluster scale {scale.actors}` still applies. --actors replaces it.")
            return scale.actors
        self.remove(Scale)
        return None

    def supervisor_command(self, kind: Kind) -> list[str]:
        return [sys.executable, *_SUPERVISOR_ARGUMENTS, kind, str(self.folder)]

    def adopt(self, kind: Kind, pid: int) -> None:
        self.write(Identity(kind=kind, pid=pid, start_seconds=_start_seconds(psutil.Process(pid))))

    def supervisor(self) -> psutil.Process | None:
        """If its record is gone, it is found among the processes, and given time to restore it."""
        if process := self._adopted():
            return process
        for found in running_supervisors():
            if found.folder == self.folder:
                deadline = time.monotonic() + _RESTORE_SECONDS
                while not self._adopted() and time.monotonic() < deadline:
                    time.sleep(0.05)
                with contextlib.suppress(psutil.NoSuchProcess):
                    self.adopt(found.kind, found.pid)  # one that hangs must still be stopped
                break
        return self._adopted()

    def _adopted(self) -> psutil.Process | None:
        """The process that was adopted, if it lives. Never another that has been given its id."""
        if identity := self.read(Identity):
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(identity.pid)
                same = abs(_start_seconds(process) - identity.start_seconds) < _SAME_START_SECONDS
                if same and process.status() != psutil.STATUS_ZOMBIE:
                    return process
        return None

    @property
    def kind(self) -> Kind | None:
        """None unless a supervisor lives."""
        identity = self.supervisor() and self.read(Identity)
        return identity.kind if identity else None
