"""This machine's one cluster supervisor, and the private folder through which commands reach it."""

import contextlib
import os
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, TypeVar

import psutil
from filelock import FileLock, Timeout
from pydantic import ValidationError

from hotlap_core.errors import UserError
from hotlap_core.keys import new_secret
from hotlap_core.records import Record
from hotlap_core.spelling import expanded

HOME_VARIABLE = "HOTLAP_HOME"
_LOCK_SECONDS = 5.0
_SAME_START_SECONDS = 0.1

Kind = Literal["head", "worker"]
Kept = TypeVar("Kept", bound=Record)


class HeadOrder(Record):
    flags: dict[str, Any]
    config: Path | None
    run: Path | None
    listen: str | None
    dashboard_address: str
    monitoring: bool


class WorkerOrder(Record):
    code: str
    flags: dict[str, Any]


class RayAccess(Record):
    address: str
    token: str


class Scale(Record):
    actors: int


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


class State:
    """Each kind of record is one file, named after its class."""

    def __init__(self) -> None:
        # By host name, since workstations often share a home folder.
        usual = Path(
            os.getenv("XDG_STATE_HOME") or "~/.local/state", "hotlap", socket.gethostname()
        )
        self.folder = expanded(os.getenv(HOME_VARIABLE) or usual).absolute()
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.log = self.folder / "supervisor.log"

    def _path(self, kind: type[Record]) -> Path:
        return self.folder / f"{kind.__name__}.json"

    def write_text(self, name: str, text: str) -> None:
        """Only this user can read it, and a reader never finds a part of it."""
        draft = self.folder / f"{name}.{os.getpid()}.draft"
        draft.touch(mode=0o600)
        draft.write_text(text, encoding="utf-8")
        draft.replace(self.folder / name)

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
        for kind in kinds:
            self._path(kind).unlink(missing_ok=True)

    def lasting_secret(self, name: str) -> str:
        """Made once, and the same after every restart."""
        path = self.folder / name
        if not (path.exists() and path.stat().st_size):
            self.write_text(name, new_secret())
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

    def adopt(self, kind: Kind, pid: int) -> None:
        self.write(Identity(kind=kind, pid=pid, start_seconds=_start_seconds(psutil.Process(pid))))

    def supervisor(self) -> psutil.Process | None:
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
        identity = self.read(Identity)
        return identity.kind if identity and self.supervisor() else None
