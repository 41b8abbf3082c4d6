"""Watches the roles: records what they report, orders checkpoints, and decides when to stop."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from actors.games.opening import is_racing
from hotlap import tables
from hotlap.checkpoints import BestPolicy, Checkpoints, Manifest
from hotlap.crew import CORE, HEAD, Crew
from hotlap.launch.roles import Launcher
from hotlap.metrics import Meter, Metrics
from hotlap.progress import Progress, say
from hotlap.run_folder import SUMMARY_FILE, Summary
from hotlap_core.drafts import write_atomically
from hotlap_core.errors import RunError
from hotlap_core.layouts import weights_fit
from hotlap_core.links import Letter, Link, wait_for_any
from hotlap_core.messages import (
    ActorStatus,
    Drain,
    Evaluation,
    LearnerStatus,
    Message,
    ReplayStatus,
    Save,
    Saved,
    Saving,
    Status,
)
from hotlap_core.records import Snapshot
from hotlap_core.role import Plan
from replay_service.replay import row_bytes

News = Status | Evaluation | Metrics | Summary

METRICS_SECONDS = 2.0
_SAVE_SECONDS = 600.0
# So that the next fault, if it comes soon, does not undo everything since this one.
_FIRST_SAVE_AFTER_FAULT_SECONDS = 15.0
_POLL_SECONDS = 0.05


@dataclass
class _Cut:
    """The supervisor's side of the moment that a checkpoint holds."""

    seconds: float
    best: BestPolicy | None
    replay: ReplayStatus


class Supervisor:
    def __init__(
        self, run: Path, plan: Plan, checkpoints: Checkpoints, launcher: Launcher, began_at: float
    ) -> None:
        self._run = run
        self.plan = plan
        self._checkpoints = checkpoints
        self._launcher = launcher
        self.crew = Crew(launcher)
        self._clock_zero = began_at - (checkpoints.newest.seconds if checkpoints.newest else 0.0)
        self._progress = Progress(plan.settings)
        self._tables = tables.Tables(run, is_racing(plan.settings.game))
        self.reports = Link(
            plan.endpoints.reports, ActorStatus, Evaluation, listen=True, fits=self._fits
        )
        self._news: list[News] = []
        self.summary: Summary | None = None
        self._return_to_checkpoint(plan.settings.checkpoint_seconds)

    def _seconds(self) -> float:
        return time.monotonic() - self._clock_zero

    def _fits(self, message: ActorStatus | Evaluation) -> bool:
        if isinstance(message, ActorStatus):
            return message.name not in CORE
        fitting = weights_fit(message.weights.arrays, self.plan.architecture)
        return fitting and bool(message.episodes)

    def _return_to_checkpoint(self, first_save_seconds: float) -> None:
        """Readies everything for a new learner and replay service."""
        newest = self._checkpoints.newest
        self.plan.snapshot = newest.snapshot if newest else None
        self.plan.endpoints = self.plan.endpoints.renewed()
        self._launcher.follow(self.plan)
        self._tables.cut_back(self._checkpoints.counters)
        from_core = (LearnerStatus, ReplayStatus, Saving, Saved)
        self._orders = Link(self.plan.endpoints.orders, *from_core, listen=True)
        self._addresses: dict[str, bytes] = {}
        self._meter = Meter()
        self._replay: ReplayStatus | None = None
        self._save_due_at = self._seconds() + first_save_seconds
        self._save_deadline: float | None = None
        self._save_is_last = self._finished = False

    def _start_core(self) -> None:
        rows = self.plan.snapshot.saved_rows if self.plan.snapshot else 0
        self.crew.start_core(rows * row_bytes(self.plan.architecture))

    def run(self, interrupted: Callable[[], bool]) -> Iterator[list[News]]:
        """Yields what is new, many times a second, until the last checkpoint is written."""
        settings = self.plan.settings
        self._start_core()
        self.crew.staff(HEAD, HEAD, self.plan.actors)
        while not self._finished:
            if settings.minutes and self._seconds() >= settings.minutes * 60:
                self._order("replay", Drain(incarnation=0))
            over = interrupted() or bool(self._replay and self._replay.done)
            due = self._save_deadline is None and (over or self._seconds() >= self._save_due_at)
            if due and not self._order_save(last=over) and interrupted():
                break  # still starting, so there is nothing new to save
            self._attend()
            news, self._news = self._news, []
            yield news
        self._progress.close()

    def _order(self, name: str, message: Message) -> bool:
        return name in self._addresses and self._orders.send(message, self._addresses[name])

    def _order_save(self, last: bool) -> bool:
        save = Save(incarnation=0, number=self._checkpoints.next_number)
        if not (self._replay and self._order("learner", save)):
            return False
        self._save_is_last = last
        self._save_due_at = self._seconds() + self.plan.settings.checkpoint_seconds
        self._save_deadline = self.crew.seconds + _SAVE_SECONDS
        return True

    def _attend(self) -> None:
        if not self._launcher.tick():
            wait_for_any(_POLL_SECONDS, self._orders, self.reports)
        for link in (self.reports, self._orders):
            for letter in link.receive():
                self._read(letter)
                if self._finished:
                    return
        if self._meter.seconds_covered >= METRICS_SECONDS:
            self._record_metrics()
        if cause := self.crew.check():
            self._recover(cause)
        if self._save_deadline is not None and self.crew.seconds > self._save_deadline:
            raise RunError(f"A checkpoint has not been written in {_SAVE_SECONDS:.0f} s.")

    def _recover(self, cause: str) -> None:
        self._orders.close()
        if damage := self._checkpoints.return_to_sound():
            say(damage)
        wait_seconds = min(self.plan.settings.checkpoint_seconds, _FIRST_SAVE_AFTER_FAULT_SECONDS)
        self._return_to_checkpoint(wait_seconds)
        steps = self.plan.snapshot.counters.env_steps if self.plan.snapshot else 0
        say(f"{cause} The learner and the replay service return to step {steps:,}.")
        self._start_core()

    def _read(self, letter: Letter) -> None:
        match letter.message:
            case Evaluation() as evaluation:
                self.record_evaluation(evaluation)
            case Status() as status if self.crew.hear(status):
                self._news.append(status)
                self._meter.note(status, self._seconds())
                if status.name in CORE:
                    self._addresses[status.name] = letter.sender
                if isinstance(status, ReplayStatus):
                    self._record_episodes(status)
            case Saving():
                if self._save_is_last and self._meter.seconds_covered:
                    self._record_metrics(last=True)
                self._cut = self._cut_now()
            case Saved() as saved:
                self._commit(saved.number, saved.snapshot)
                self._save_deadline, self._finished = None, self._save_is_last
                if self._finished:  # actors may have played on while the files were written
                    self._tables.cut_back(saved.snapshot.counters, keep_aside=False)

    def _record_episodes(self, status: ReplayStatus) -> None:
        self._replay = status
        first = status.counters.episodes - len(status.new_episodes) + 1
        for number, (env_steps, episode) in enumerate(status.new_episodes, first):
            self._tables.add(tables.EPISODES, episode=number, env_steps=env_steps, **vars(episode))

    def _record_metrics(self, last: bool = False) -> None:
        metrics = self._meter.read()
        self._news.append(metrics)
        self._tables.add(tables.METRICS, **vars(metrics))
        self._progress.show(metrics, last)

    def record_evaluation(self, evaluation: Evaluation) -> None:
        self._news.append(evaluation)
        env_steps, updates = evaluation.env_steps, evaluation.weights.version
        for each in evaluation.episodes:
            self._tables.add(tables.EVALUATIONS, env_steps=env_steps, updates=updates, **vars(each))
        self._checkpoints.consider(evaluation, self.plan.architecture)

    def add_to_last_checkpoint(self, evaluation: Evaluation) -> None:
        assert self._checkpoints.newest
        self.record_evaluation(evaluation)
        self._cut = self._cut_now()
        self._commit(self._checkpoints.newest.number, self._checkpoints.newest.snapshot)

    def _cut_now(self) -> _Cut:
        assert self._replay
        seconds = round(self._seconds(), 2)
        self._tables.sync()
        return _Cut(seconds, self._checkpoints.best, self._replay)

    def _commit(self, number: int, snapshot: Snapshot) -> None:
        plan, counters, cut = self.plan, snapshot.counters, self._cut
        before = self._checkpoints.newest
        was = self._checkpoints.counters
        # Once it is learning, steps alone are not progress: they come before the first update.
        warming_up = was.env_steps < counters.env_steps <= counters.warmup_steps
        if warming_up or counters.updates > was.updates:
            self.crew.core_faults.note_progress()
        manifest = Manifest(
            number=number,
            seconds=cut.seconds,
            architecture=plan.architecture,
            snapshot=snapshot,
            best=cut.best,
        )
        self._checkpoints.commit(manifest)
        learning_steps = max(0, counters.env_steps - counters.warmup_steps)
        self.summary = Summary(
            **vars(counters),
            run=self._run,
            seconds=cut.seconds,
            steps_per_second=round(learning_steps / max(counters.learning_seconds, 1e-3), 1),
            replay_transitions=cut.replay.transitions,
            replay_capacity=plan.settings.replay_capacity,
            replay_bytes=cut.replay.size_bytes,
            actors=sum(machine.actors for machine in self.crew.machines.values()),
            device=plan.device,
            complete=cut.replay.done,
        )
        write_atomically(self._run / SUMMARY_FILE, self.summary.model_dump_json(indent=2) + "\n")
        self._news.append(self.summary)
        period = plan.settings.snapshot_minutes * 60
        if cut.seconds // period > (before.seconds if before else 0.0) // period:
            self._checkpoints.keep_policy(snapshot)

    def close(self) -> None:
        self._progress.close()
        self.reports.close()
        self._orders.close()
