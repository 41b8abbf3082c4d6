"""What the actor, the replay service and the learner have in common.

A role never blocks on a peer: it does what work it can and returns. So the same class runs in a
Ray actor, in a plain process, or in turn with the others in one thread.
"""

import secrets
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from hotlap_core.config.settings import Settings
from hotlap_core.model.architecture import Architecture
from hotlap_core.records import Mirroring, Record, RoleState
from hotlap_core.transport.connections import Connection, wait_for_any
from hotlap_core.transport.endpoints import Endpoint, Endpoints
from hotlap_core.transport.messages import Drain, Save

HEARTBEAT_SECONDS = 0.5


class Plan(Record):
    """All that a role is told when it starts."""

    settings: Settings
    architecture: Architecture
    endpoints: Endpoints
    checkpoint_folder: Path
    state: RoleState | None = None
    """The state to resume from."""
    first_weights: Path | None = None
    """The policy to begin with, if there is no state."""
    demos: Path | None = None
    mirroring: Mirroring | None = None
    actors: int = 1
    """On this machine, at the start."""
    device: str = "cpu"
    learner_threads: int = 1
    niceness: int = 0


class Role(ABC):
    def __init__(self, name: str, plan: Plan, supervisor: Endpoint) -> None:
        self.name = name
        self.plan = plan
        self.incarnation = secrets.randbits(63)
        self._connections: list[Connection] = []
        self._supervisor = self._own(Connection(supervisor, Save, Drain))
        self._last_heartbeat = time.monotonic()
        self._busy_seconds = 0.0

    def _own(self, connection: Connection) -> Connection:
        self._connections.append(connection)
        return connection

    @abstractmethod
    def _work(self) -> bool:
        """Does a short piece of work. False if there is no more until a message comes."""

    @abstractmethod
    def _report(self, **common: Any) -> None:
        """Sends the role's heartbeats. The arguments are the fields that every Status has."""

    def tick(self, wait_seconds: float = 0.0) -> bool:
        began = time.monotonic()
        worked = self._work()
        self._busy_seconds += time.monotonic() - began
        if not worked and wait_seconds:
            wait_for_any(wait_seconds, *self._connections)
        if time.monotonic() - self._last_heartbeat >= HEARTBEAT_SECONDS:
            self.send_heartbeat()
        return worked

    def send_heartbeat(self) -> None:
        now = time.monotonic()
        self._report(
            incarnation=self.incarnation,
            name=self.name,
            busy_share=min(1.0, self._busy_seconds / max(now - self._last_heartbeat, 1e-9)),
            rejected_messages=sum(connection.rejected_messages for connection in self._connections),
        )
        self._last_heartbeat, self._busy_seconds = now, 0.0

    def close(self) -> None:
        for connection in self._connections:
            connection.close()
