"""Which roles should run on which machine, and what the death of one means."""

import time
from collections import Counter
from dataclasses import dataclass, field

from hotlap.launch.roles import Ending, Launcher
from hotlap.progress import say
from hotlap_core.crash_loop import PROGRESS_STEPS, CrashLoop
from hotlap_core.errors import RunError
from hotlap_core.messages import ActorStatus, Status

HEAD = "head"
"""The name, and the Ray label, of the machine that has the learner."""
CORE = ("replay", "learner")
"""These two share a checkpoint, so they start and stop together."""
SILENCE_SECONDS = 300.0
"""The longest that a role may take to start, or to send a heartbeat."""
_LONGEST_TURN_SECONDS = 1.0
_SLOW_DISK_BYTES_A_SECOND = 10e6


def machine_of(role_name: str) -> str:
    return role_name.partition("@")[2] or HEAD


@dataclass
class Member:
    machine: str
    heard_at: float
    faults: CrashLoop
    restarts: int
    status: Status | None = None
    """The newest of its present life."""


@dataclass
class Machine:
    node: str
    actors: int = 0
    problem: str | None = None
    """Why it has been set aside."""
    restarts: Counter[str] = field(default_factory=Counter)
    """By role: actor, emulator, learner or replay."""


class Crew:
    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self.members: dict[str, Member] = {}
        self.machines = {HEAD: Machine(HEAD)}
        self.core_faults = CrashLoop("The learner or the replay service")
        self.seconds = 0.0
        """Stands still while this process does, so that its own pause is nobody else's silence."""
        self._checked_at = time.monotonic()

    def _start(self, name: str, machine: str, faults: CrashLoop, restarts: int = 0) -> None:
        self.members[name] = Member(machine, self.seconds, faults, restarts)
        self._launcher.start(name, self.machines[machine].node)

    def _stop(self, name: str) -> None:
        del self.members[name]
        self._launcher.stop(name)

    def start_core(self, replay_bytes: int = 0) -> None:
        for name in CORE:
            self._start(name, HEAD, self.core_faults)
        # It says nothing until it has read its saved rows.
        self.members["replay"].heard_at += replay_bytes / _SLOW_DISK_BYTES_A_SECOND

    def staff(self, machine: str, node: str, actors: int) -> None:
        """Sets a machine's number of actors. On another Ray node than before, they start afresh."""
        known = self.machines.setdefault(machine, Machine(node))
        if known.node != node:
            self.staff(machine, known.node, 0)
            known.node, known.problem = node, None
        suffix = "" if machine == HEAD else f"@{machine}"
        actors = 0 if known.problem else actors
        for index in range(actors, known.actors):
            self._stop(f"actor-{index}{suffix}")
        for index in range(known.actors, actors):
            name = f"actor-{index}{suffix}"
            self._start(name, machine, CrashLoop(name))
        known.actors = actors

    def dismiss(self, machine: str) -> None:
        self.staff(machine, self.machines[machine].node, 0)
        del self.machines[machine]

    def hear(self, status: Status) -> bool:
        """False if nobody of that name should be running."""
        if not (member := self.members.get(status.name)):
            return False
        before, member.status, member.heard_at = member.status, status, self.seconds
        if isinstance(status, ActorStatus):
            lost_before = before.emulators_lost if isinstance(before, ActorStatus) else 0
            if status.emulators_lost > lost_before:
                say(f"{status.name} lost its emulator and starts another.")
                restarts = self.machines[member.machine].restarts
                restarts["emulator"] += status.emulators_lost - lost_before
        return True

    def check(self) -> str | None:
        """Replaces dead actors. If one of the core has died, stops both and returns the cause."""
        now = time.monotonic()
        self.seconds += min(now - self._checked_at, _LONGEST_TURN_SECONDS)
        self._checked_at = now
        endings = self._launcher.endings()
        for name, member in self.members.items():
            if self.seconds - member.heard_at > SILENCE_SECONDS:
                cause = f"The {name} gave no sign of life for {SILENCE_SECONDS:.0f} s."
                endings.setdefault(name, Ending(cause=cause))
        for name, ending in endings.items():
            if name in self.members and name not in CORE:
                self._replace_actor(name, ending)
        for name in CORE:
            if name in endings:
                self._count_fault(self.members[name], name, endings[name])
                for each in CORE:
                    self._stop(each)
                return endings[name].cause
        return None

    def _count_fault(self, member: Member, role: str, ending: Ending) -> None:
        if ending.hopeless:
            raise RunError(ending.cause)
        member.faults.note_fault(ending.cause)
        self.machines[member.machine].restarts[role] += 1

    def _replace_actor(self, name: str, ending: Ending) -> None:
        member = self.members[name]
        if isinstance(member.status, ActorStatus) and member.status.steps_played >= PROGRESS_STEPS:
            member.faults.note_progress()
        try:
            self._count_fault(member, "actor", ending)
        except RunError as error:
            if member.machine == HEAD:
                raise
            # One bad workstation must not end days of training on the others.
            machine = self.machines[member.machine]
            self.staff(member.machine, machine.node, 0)
            machine.problem = str(error)
            say(f"{member.machine} is set aside until it leaves and joins. {error}")
            return
        say(f"{name} died and was replaced.")
        self._stop(name)
        self._start(name, member.machine, member.faults, member.restarts + 1)
