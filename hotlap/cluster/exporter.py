"""The run's metrics for Prometheus. Labels are roles, training tracks and machines, and no more.

Counters add up increments since this head started. The run's own totals are gauges, since they fall
back when it returns to a checkpoint, and Prometheus would read that as a huge burst.
"""

import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from statistics import fmean

from prometheus_client import CollectorRegistry, Counter, Gauge, disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from actors.greedy import races_in
from hotlap.cluster.status import ClusterStatus
from hotlap.run.placement import machine_of
from hotlap.run.supervisor import Event
from hotlap.store.metrics import LEARNER_READINGS, Metrics
from hotlap.store.run_folder import Summary
from hotlap_core.config.settings import Settings
from hotlap_core.records import Episode, Race
from hotlap_core.transport.messages import (
    ActorStatus,
    Evaluation,
    LearnerStatus,
    ReplayStatus,
    Status,
)

_FRAMES_PER_SECOND = 60
_RECENT_EPISODES = {"training": 20, "evaluation": 5}
_RESTARTED_ROLES = ("actor", "emulator", "learner", "replay")
_GAUGES = {
    "run_steps": "Steps that the run has stored.",
    "run_updates": "Updates that the run has made.",
    **{name: str(LearnerStatus.model_fields[name].description) for name in LEARNER_READINGS},
    "epsilon": "The actors' mean chance of a random action.",
    "score": "Mean score of the last 20 training episodes.",
    "replay_fill_ratio": "Share of the replay's capacity in use.",
    "target_replay_ratio": "Transitions to be drawn for each step played.",
    "achieved_replay_ratio": "Transitions drawn for each step played since the warm-up.",
    "weights_lag_updates": "Updates made since the weights that played the newest chunk.",
    "checkpoint_timestamp_seconds": "When the last checkpoint was written.",
}
_COUNTERS = {
    "env_steps": ("hotlap_steps", "Steps stored."),
    "updates": ("hotlap_updates", "Updates made."),
    "episodes": ("hotlap_episodes", "Training episodes played."),
    "lost_chunks": ("hotlap_lost_chunks", "Chunks that an actor sent and that never arrived."),
}


class Exporter(Collector):
    """One thread notes the events, and replaces what the server's threads read in one piece."""

    def __init__(self, settings: Settings, tracks: list[str]) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._settings = settings
        self.registry = registry = CollectorRegistry()
        self._counters = {key: Counter(*each, registry=registry) for key, each in _COUNTERS.items()}
        self._rejected = Counter(
            "hotlap_rejected_messages",
            "Chunks and other messages dropped as malformed, oversized or repeated.",
            registry=registry,
        )
        self._busy, self._waiting = (
            Counter(f"hotlap_{what}_seconds", f"Time spent {what}.", ["role"], registry=registry)
            for what in ("busy", "waiting")
        )
        by_track = ["track", "kind"]
        self._finish_ratio = Gauge(
            "hotlap_finish_ratio", "Share of recent episodes finished.", by_track, registry=registry
        )
        self._race_seconds = Gauge(
            "hotlap_race_seconds", "Mean time of recent whole races.", by_track, registry=registry
        )
        self._readings = {"target_replay_ratio": settings.replay_ratio}
        self._episodes = {
            (track, kind): deque[Race](maxlen=count)
            for track in tracks
            for kind, count in _RECENT_EPISODES.items()
        }
        self._before: dict[str, tuple[float, Status]] = {}
        self._machine_steps: defaultdict[str, int] = defaultdict(int)
        self._rejected_by_head = 0
        self._families: list[Metric] = []
        registry.register(self)

    def collect(self) -> Iterable[Metric]:
        return self._families

    def note(self, event: Event) -> None:
        match event:
            case Status():
                self._note_status(event)
            case Evaluation():
                self._note_episodes(event.episodes, "evaluation")
            case Metrics():
                names = {*LEARNER_READINGS, "epsilon", "score", "weights_lag_updates"}
                self._readings |= event.model_dump(include=names, exclude_none=True)
            case Summary():
                self._readings["checkpoint_timestamp_seconds"] = time.time()

    def _note_status(self, status: Status) -> None:
        now = time.monotonic()
        then, before = self._before.get(status.name, (now, status))
        if before.incarnation != status.incarnation:
            then, before = now, status
        self._before[status.name] = now, status
        role = "actor" if isinstance(status, ActorStatus) else status.name
        self._busy.labels(role).inc((now - then) * status.busy_share)
        self._waiting.labels(role).inc((now - then) * (1 - status.busy_share))
        self._rejected.inc(max(0, status.rejected_messages - before.rejected_messages))
        if isinstance(status, ActorStatus) and isinstance(before, ActorStatus):
            machine = machine_of(status.name)
            self._machine_steps[machine] += max(0, status.steps_played - before.steps_played)
        if isinstance(status, ReplayStatus) and isinstance(before, ReplayStatus):
            self._note_replay(status, before)

    def _note_replay(self, status: ReplayStatus, before: ReplayStatus) -> None:
        counters, settings = status.counters, self._settings
        for key, counter in self._counters.items():
            counter.inc(max(0, getattr(counters, key) - getattr(before.counters, key)))
        self._note_episodes([episode for _, episode in status.new_episodes], "training")
        self._readings |= {
            "run_steps": counters.env_steps,
            "run_updates": counters.updates,
            "replay_fill_ratio": status.transitions / settings.replay_capacity,
        }
        if (earning_steps := counters.env_steps - counters.warmup_steps) > 0:
            drawn = counters.updates * settings.batch_size
            self._readings["achieved_replay_ratio"] = drawn / earning_steps

    def _note_episodes(self, episodes: list[Episode], kind: str) -> None:
        for episode in races_in(episodes):
            if (recent := self._episodes.get((episode.track, kind))) is None:
                continue
            recent.append(episode)
            self._finish_ratio.labels(episode.track, kind).set(fmean(e.finished for e in recent))
            if frames := [each.race_frames for each in recent if each.race_frames]:
                seconds = fmean(frames) / _FRAMES_PER_SECOND
                self._race_seconds.labels(episode.track, kind).set(seconds)

    def publish(self, status: ClusterStatus, rejected_by_head: int) -> None:
        self._rejected.inc(rejected_by_head - self._rejected_by_head)
        self._rejected_by_head = rejected_by_head
        machines = {machine.name for machine in status.machines}
        for name in self._machine_steps.keys() - machines:
            del self._machine_steps[name]
        self._before = {k: v for k, v in self._before.items() if machine_of(k) in machines}
        readings = [
            GaugeMetricFamily(f"hotlap_{name}", _GAUGES[name], value)
            for name, value in self._readings.items()
        ]
        self._families = [*readings, *self._by_machine(status)]

    def _by_machine(self, status: ClusterStatus) -> Iterator[Metric]:
        label = ["machine"]
        up = GaugeMetricFamily("hotlap_machine_up", "1 if it answers and can play.", labels=label)
        actors = GaugeMetricFamily("hotlap_actors", "Actors running.", labels=label)
        wanted = GaugeMetricFamily("hotlap_wanted_actors", "Actors asked for.", labels=label)
        steps = CounterMetricFamily("hotlap_machine_steps", "Steps played.", labels=label)
        restarts = CounterMetricFamily("hotlap_restarts", "Restarts.", labels=[*label, "role"])
        for machine in status.machines:
            up.add_metric([machine.name], machine.state == "up")
            actors.add_metric([machine.name], len(machine.actors))
            wanted.add_metric([machine.name], machine.wanted_actors)
            steps.add_metric([machine.name], self._machine_steps[machine.name])
            # From zero, or Prometheus would miss the first.
            for role in _RESTARTED_ROLES:
                restarts.add_metric([machine.name, role], machine.restarts.get(role, 0))
        yield from (up, actors, wanted, steps, restarts)
