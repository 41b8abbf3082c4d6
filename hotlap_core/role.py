"""What the actor, the replay service and the learner have in common.

A role never blocks on a peer: it does what work it can and returns. So the same class runs in a
Ray actor, in a plain process, or in turn with the others in one thread.
"""

import secrets
import time
from abc import ABC, abstractmethod
from pathlib import Path

import zmq

from hotlap_core.links import Endpoints, Link
from hotlap_core.messages import Drain, Message, Save
from hotlap_core.records import Architecture, Record, Snapshot
from hotlap_core.settings import Settings

HEARTBEAT_SECONDS = 0.5


class Plan(Record):
    """All that a role is told when it starts."""

    settings: Settings
    architecture: Architecture
    endpoints: Endpoints
    checkpoint_folder: Path
    snapshot: Snapshot | None = None
    """The state to resume from."""
    actors: int = 1
    device: str = "cpu"
    learner_threads: int = 1


class Role(ABC):
    def __init__(self, name: str, plan: Plan) -> None:
        self.name = name
        self.plan = plan
        self.incarnation = secrets.randbits(63)
        self._links: list[Link] = []
        self._poller = zmq.Poller()
        self._reports = self._link(plan.endpoints.reports, Save, Drain)
        self._last_beat = time.monotonic()
        self._busy_seconds = 0.0

    def _link(self, endpoint: str, *accepted: type[Message], listen: bool = False) -> Link:
        link = Link(endpoint, *accepted, listen=listen)
        self._links.append(link)
        self._poller.register(link.socket, zmq.POLLIN)
        return link

    @abstractmethod
    def _work(self) -> bool:
        """Does a short piece of work. False if there is no more until a message comes."""

    @abstractmethod
    def _report(self, busy_share: float) -> None:
        """Sends the role's heartbeats."""

    def tick(self, wait_seconds: float = 0.0) -> bool:
        began = time.monotonic()
        worked = self._work()
        self._busy_seconds += time.monotonic() - began
        if not worked and wait_seconds:
            self._poller.poll(round(wait_seconds * 1000))
        if time.monotonic() - self._last_beat >= HEARTBEAT_SECONDS:
            self.beat()
        return worked

    def beat(self) -> None:
        now = time.monotonic()
        self._report(min(1.0, self._busy_seconds / max(now - self._last_beat, 1e-9)))
        self._last_beat, self._busy_seconds = now, 0.0

    def file_label(self, checkpoint_number: int) -> str:
        """Unique to this incarnation, so that a dying role cannot overwrite a successor's file."""
        return f"{checkpoint_number:06}-{self.incarnation % 2**32:08x}"

    def close(self) -> None:
        for link in self._links:
            link.close()
