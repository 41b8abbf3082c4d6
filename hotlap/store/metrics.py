"""Turns the roles' heartbeats into rows of metrics.csv."""

from collections import defaultdict, deque
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from pydantic import ConfigDict

from actors.greedy import races_in
from hotlap_core.records import Episode, Race, Record
from hotlap_core.transport.messages import ActorStatus, LearnerStatus, ReplayStatus, Status

_RECENT_EPISODES = 20
TERM_PREFIX = "reward_"
"""Of the column for each named term of a reward."""
ROLES = ("actors", "replay", "learner")
LEARNER_READINGS = [name for name in LearnerStatus.model_fields if name not in Status.model_fields]
_READINGS = (*LEARNER_READINGS, "epsilon", *(f"{role}_busy" for role in ROLES))


class Metrics(Record):
    """Rates and means cover the time since the row before. With no new reading, a mean stands."""

    model_config = ConfigDict(extra="allow")  # for reward terms, and new readings of the learner's

    seconds: float
    env_steps: int
    updates: int
    episodes: int
    steps_per_second: float
    updates_per_second: float
    score: float | None
    finish_rate: float | None
    loss: float | None
    q_value: float | None
    td_error: float | None
    gradient_norm: float | None
    epsilon: float | None
    replay_transitions: int
    weights_lag_updates: int
    actors_busy: float | None
    replay_busy: float | None
    learner_busy: float | None
    bottleneck: str


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None


def _mean_terms(races: list[Race]) -> dict[str, Any]:
    names = dict.fromkeys(name for race in races for name in race.reward_terms)
    return {TERM_PREFIX + k: fmean(race.reward_terms.get(k, 0) for race in races) for k in names}


class Meter:
    def __init__(self) -> None:
        self._samples: defaultdict[str, list[float]] = defaultdict(list)
        self._means: dict[str, Any] = dict.fromkeys(_READINGS)
        self._episodes: deque[Episode] = deque(maxlen=_RECENT_EPISODES)
        self._first: tuple[float, ReplayStatus] | None = None
        self._last: tuple[float, ReplayStatus] | None = None

    def note(self, status: Status, seconds: float) -> None:
        readings: dict[str, float | None] = {}
        match status:
            case ActorStatus():
                readings = {"actors_busy": status.busy_share, "epsilon": status.epsilon}
            case LearnerStatus():
                readings = status.model_dump(include=set(LEARNER_READINGS))
                readings["learner_busy"] = status.busy_share
            case ReplayStatus():
                readings = {"replay_busy": status.busy_share}
                self._episodes.extend(episode for _, episode in status.new_episodes)
                self._last = seconds, status
                self._first = self._first or self._last
        for name, value in readings.items():
            if value is not None:
                self._samples[name].append(value)

    @property
    def seconds_covered(self) -> float:
        return self._last[0] - self._first[0] if self._first and self._last else 0.0

    def read(self) -> Metrics:
        """Ends the current row. It must cover some time."""
        assert self._first
        assert self._last
        (_, before), (seconds, status), span = self._first, self._last, self.seconds_covered
        counters, means = status.counters, self._means
        means |= {name: fmean(samples) for name, samples in self._samples.items()}
        self._samples, self._first = defaultdict(list), self._last
        return Metrics(
            seconds=round(seconds, 1),
            **counters.model_dump(include={"env_steps", "updates", "episodes"}),
            steps_per_second=(counters.env_steps - before.counters.env_steps) / span,
            updates_per_second=(counters.updates - before.counters.updates) / span,
            score=_mean([episode.score for episode in self._episodes]),
            finish_rate=_mean([race.finished for race in races_in(self._episodes)]),
            **means,
            **_mean_terms(races_in(self._episodes)),
            replay_transitions=status.transitions,
            weights_lag_updates=status.weights_lag_updates,
            bottleneck=max(ROLES, key=lambda role: means[f"{role}_busy"] or 0.0),
        )
