"""The head's gate: admits worker machines, and keeps the crew in step with who is there."""

import itertools
import time
from collections import deque
from dataclasses import dataclass

from hotlap.cluster.protocol import (
    ABSENCE_SECONDS,
    Greeting,
    Presence,
    Probe,
    Refusal,
    Report,
    Welcome,
    versions,
)
from hotlap.cluster.status import ClusterStatus
from hotlap.crew import Crew
from hotlap.progress import say
from hotlap_core.links import Door, Endpoint, Link
from hotlap_core.messages import Message

MOST_MACHINES = 256
# Containers come back under new names, and the lost ones must not pile up.
_FORGET_SECONDS = 24 * 3600.0
_PROBE_SECONDS = 15.0


@dataclass
class Visitor:
    name: str
    presence: Presence
    heard_at: float
    lost: bool = False


class Gate:
    def __init__(self, door: Door, welcome: Welcome) -> None:
        self._secret, self._welcome = door.secret, welcome
        self._versions = versions()
        self.link = Link(Endpoint(door=door), Greeting, Presence, listen=True)
        self._probes: deque[tuple[float, Link]] = deque()
        self.visitors: dict[str, Visitor] = {}
        """By the machine's own id."""

    def attend(self, crew: Crew, status: ClusterStatus) -> None:
        for letter in self.link.receive():
            if isinstance(letter.message, Greeting):
                self.link.send(self._greet(letter.message), letter.sender)
            elif isinstance(letter.message, Presence):
                self.link.send(self._hear(letter.message, crew, status), letter.sender)
        for key, visitor in list(self.visitors.items()):
            silent_seconds = crew.seconds - visitor.heard_at
            if silent_seconds > _FORGET_SECONDS:
                crew.dismiss(self.visitors.pop(key).name)
            elif silent_seconds > ABSENCE_SECONDS and not visitor.lost:
                say(f"{visitor.name} is lost. The run goes on without it.")
                visitor.lost = True
                crew.staff(visitor.name, visitor.presence.node, 0)
        while self._probes and (
            time.monotonic() > self._probes[0][0] or len(self._probes) > MOST_MACHINES
        ):
            self._probes.popleft()[1].close()

    def _refusal(self, reason: str) -> Refusal:
        return Refusal(incarnation=self._welcome.incarnation, reason=reason)

    def _greet(self, greeting: Greeting) -> Message:
        for name, ours in self._versions.items():
            if (theirs := greeting.versions.get(name)) != ours:
                return self._refusal(
                    f"The head has {name} {ours} and this machine has {theirs}. Check out the "
                    "same commit on both, and install it with the same minor version of Python."
                )
        back = Door(host=greeting.address, port=greeting.probe_port, secret=self._secret)
        probe = Link(Endpoint(door=back))
        probe.send(Probe(incarnation=self._welcome.incarnation))
        self._probes.append((time.monotonic() + _PROBE_SECONDS, probe))
        return self._welcome

    def _hear(self, presence: Presence, crew: Crew, status: ClusterStatus) -> Message:
        if presence.incarnation != self._welcome.incarnation:
            return self._refusal("The head has restarted.")
        known = self.visitors.get(presence.machine_id)
        if presence.leaving:
            if known:
                say(f"{known.name} has left.")
                crew.dismiss(self.visitors.pop(presence.machine_id).name)
            return self._refusal("This machine has left.")
        if not known and len(self.visitors) >= MOST_MACHINES:
            return self._refusal(f"A cluster has at most {MOST_MACHINES} workers.")
        name = known.name if known else self._unused_name(presence.host_name, crew)
        if not known or known.lost:
            say(f"{name} has joined from {presence.address}.")
        self.visitors[presence.machine_id] = Visitor(name, presence, crew.seconds)
        crew.staff(name, presence.node, presence.actors)
        return Report(incarnation=self._welcome.incarnation, name=name, status=status)

    @staticmethod
    def _unused_name(host_name: str, crew: Crew) -> str:
        names = itertools.chain([host_name], (f"{host_name}-{n}" for n in itertools.count(2)))
        return next(name for name in names if name not in crew.machines)

    def close(self) -> None:
        self.link.close()
        for _, probe in self._probes:
            probe.close()
