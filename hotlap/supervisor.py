"""Watches the roles: records what they report, orders checkpoints, and decides when to stop."""

import time
from collections.abc import Callable
from pathlib import Path

from hotlap import tables
from hotlap.checkpoints import Checkpoints, Manifest
from hotlap.launch.roles import Launcher, role_names
from hotlap.metrics import Meter
from hotlap.progress import Progress, say
from hotlap.run_folder import SUMMARY_FILE, Summary, write_atomically
from hotlap_core.errors import RunError
from hotlap_core.links import Letter, Link
from hotlap_core.messages import (
    ActorStatus,
    Drain,
    Evaluation,
    LearnerStatus,
    Message,
    ReplayStatus,
    Save,
    Saved,
    Status,
)
from hotlap_core.records import Snapshot
from hotlap_core.role import Plan

METRICS_SECONDS = 2.0
SILENCE_SECONDS = 300.0
"""The longest that a role may take to start, to send a heartbeat or to save."""
_POLL_MILLISECONDS = 50


class Supervisor:
    def __init__(self, run: Path, plan: Plan, checkpoints: Checkpoints, began_at: float) -> None:
        self._run = run
        self._plan = plan
        self._checkpoints = checkpoints
        resumed = checkpoints.newest
        self._clock_zero = began_at - (resumed.seconds if resumed else 0.0)
        self._tables = tables.Tables(run, resumed.table_bytes if resumed else {})
        self._meter = Meter()
        self._progress = Progress(plan.settings)
        reports = (ActorStatus, LearnerStatus, ReplayStatus, Evaluation, Saved)
        self._link = Link(plan.endpoints.reports, *reports, listen=True)
        self._addresses: dict[str, bytes] = {}
        self._heard_at = dict.fromkeys(role_names(plan), self._seconds())
        self._actors: dict[str, ActorStatus] = {}
        self._replay: ReplayStatus | None = None
        self._save_ordered_at = self._seconds()
        self._saving = False
        self.summary: Summary | None = None

    def _seconds(self) -> float:
        return time.monotonic() - self._clock_zero

    def run(self, launcher: Launcher, interrupted: Callable[[], bool]) -> None:
        """Returns when the run is complete or interrupted, with its last checkpoint written."""
        settings = self._plan.settings
        while not (interrupted() or self._is_complete()):
            self._attend(launcher)
            if settings.minutes and self._seconds() >= settings.minutes * 60:
                self._order("replay", Drain(incarnation=0))
            if self._seconds() - self._save_ordered_at >= settings.checkpoint_seconds:
                self._order_save()
        while self._saving:  # that one may not hold the last updates
            self._attend(launcher)
        self._order_save()
        while self._saving:
            self._attend(launcher, last_save=True)
        self._progress.close()

    def _is_complete(self) -> bool:
        """The replay can be done before the learner, which has to save, has even started."""
        return bool(self._replay and self._replay.done and "learner" in self._addresses)

    def _order(self, name: str, message: Message) -> bool:
        return name in self._addresses and self._link.send(message, self._addresses[name])

    def _order_save(self) -> None:
        if self._replay and not self._saving:
            save = Save(incarnation=0, number=self._checkpoints.next_number)
            self._saving = self._order("learner", save)
            if self._saving:
                self._save_ordered_at = self._seconds()

    def _attend(self, launcher: Launcher, last_save: bool = False) -> None:
        worked = launcher.tick()
        if not worked and not self._link.socket.poll(_POLL_MILLISECONDS):
            # Only when idle: after a suspension, the heartbeats are waiting to be read.
            self._check_deadlines()
        for letter in self._link.receive():
            if isinstance(letter.message, Saved):
                if last_save and self._meter.seconds_covered:
                    self._record_metrics(last=True)
                self.commit(letter.message.number, letter.message.snapshot)
                self._saving = False
                return
            self._read(letter)
        if self._meter.seconds_covered >= METRICS_SECONDS:
            self._record_metrics()

    def _check_deadlines(self) -> None:
        waits = {f"The {name}": at for name, at in self._heard_at.items()}
        if self._saving:
            waits["The checkpoint"] = self._save_ordered_at
        for what, since in waits.items():
            if self._seconds() - since > SILENCE_SECONDS:
                raise RunError(f"{what} has given no sign of life for {SILENCE_SECONDS:.0f} s.")

    def _read(self, letter: Letter) -> None:
        message = letter.message
        if isinstance(message, Evaluation):
            self.record_evaluation(message)
        elif isinstance(message, Status):
            self._addresses[message.name] = letter.sender
            self._heard_at[message.name] = self._seconds()
            self._meter.note(message, self._seconds())
        if isinstance(message, ActorStatus):
            self._note_replacements(message)
        if isinstance(message, ReplayStatus):
            self._replay = message
            first = message.counters.episodes - len(message.new_episodes) + 1
            for number, (env_steps, episode) in enumerate(message.new_episodes, first):
                self._tables.add(
                    tables.EPISODES, episode=number, env_steps=env_steps, **vars(episode)
                )

    def _note_replacements(self, status: ActorStatus) -> None:
        before, self._actors[status.name] = self._actors.get(status.name, status), status
        if status.incarnation != before.incarnation:
            say(f"{status.name} died and was replaced.")
        elif status.emulators_lost > before.emulators_lost:
            say(f"{status.name} lost its emulator and starts another.")

    def _record_metrics(self, last: bool = False) -> None:
        metrics = self._meter.read()
        self._tables.add(tables.METRICS, **vars(metrics))
        self._progress.show(metrics, last)

    def record_evaluation(self, evaluation: Evaluation) -> None:
        env_steps, updates = evaluation.env_steps, evaluation.weights.version
        for race in evaluation.races:
            self._tables.add(tables.EVALUATIONS, env_steps=env_steps, updates=updates, **vars(race))
        self._checkpoints.consider(evaluation, self._plan.architecture)

    def commit(self, number: int, snapshot: Snapshot) -> None:
        assert self._replay
        plan, counters = self._plan, snapshot.counters
        manifest = Manifest(
            number=number,
            seconds=round(self._seconds(), 2),
            architecture=plan.architecture,
            snapshot=snapshot,
            table_bytes=self._tables.sync(),
            best=self._checkpoints.best,
        )
        self._checkpoints.commit(manifest)
        learning_steps = max(0, counters.env_steps - counters.warmup_steps)
        self.summary = Summary(
            **vars(counters),
            run=self._run,
            seconds=manifest.seconds,
            steps_per_second=round(learning_steps / max(counters.learning_seconds, 1e-3), 1),
            replay_transitions=self._replay.transitions,
            replay_capacity=plan.settings.replay_capacity,
            replay_bytes=self._replay.size_bytes,
            actors=plan.actors,
            device=plan.device,
            complete=self._replay.done,
        )
        write_atomically(self._run / SUMMARY_FILE, self.summary.model_dump_json(indent=2) + "\n")

    def close(self) -> None:
        self._progress.close()
        self._link.close()
        self._tables.close()
