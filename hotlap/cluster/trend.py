"""Whether the training score is rising: the newest episodes against those of halfway back."""

import math
from collections import deque
from statistics import fmean, variance
from typing import NamedTuple

from actors.greedy import races_in
from hotlap.cluster.status import TREND_EPISODES, Learning
from hotlap_core.records import Episode

_MOST_WINDOWS = 256
# Three, since `status` is asked again and again, and two would see a trend in one of 20 answers.
_STANDARD_ERRORS = 3.0


class _Window(NamedTuple):
    env_steps: int
    """At its last episode."""
    episodes: int
    """Heard of by then."""
    score: float
    variance: float


class Trend:
    def __init__(self) -> None:
        self._recent: deque[Episode] = deque(maxlen=TREND_EPISODES)
        self._windows: list[_Window] = []
        self._env_steps = self._episodes = 0
        self._window_every = TREND_EPISODES

    def note(self, env_steps: int, episode: Episode) -> None:
        if env_steps < self._env_steps:  # the run has returned to a checkpoint
            self._recent.clear()
            self._windows = [each for each in self._windows if each.env_steps < env_steps]
        self._recent.append(episode)
        self._env_steps, self._episodes = env_steps, self._episodes + 1
        if len(self._recent) == TREND_EPISODES and self._episodes % self._window_every == 0:
            self._windows.append(self._newest_window())
        if len(self._windows) > _MOST_WINDOWS:
            self._windows, self._window_every = self._windows[::2], 2 * self._window_every

    def _newest_window(self) -> _Window:
        scores = [each.score for each in self._recent]
        return _Window(self._env_steps, self._episodes, fmean(scores), variance(scores))

    def read(self) -> Learning | None:
        """None until an episode has ended."""
        if not self._recent:
            return None
        races = races_in(self._recent)
        learning = Learning(
            score=fmean(each.score for each in self._recent),
            finish_rate=fmean(each.finished for each in races) if races else None,
        )
        apart = [each for each in self._windows if self._episodes - each.episodes >= TREND_EPISODES]
        if apart and len(self._recent) == TREND_EPISODES:
            now = self._newest_window()
            then = min(apart, key=lambda each: abs(each.env_steps - now.env_steps / 2))
            noise = _STANDARD_ERRORS * math.sqrt((now.variance + then.variance) / TREND_EPISODES)
            gain = now.score - then.score
            learning.trend = "rising" if gain > noise else "falling" if gain < -noise else "unclear"
            learning.earlier_score, learning.earlier_env_steps = then.score, then.env_steps
        return learning
