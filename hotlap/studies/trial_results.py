"""What one finished trial amounts to."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from actors.games.kind import GameFacts
from actors.greedy import races_in, track_times
from hotlap.store.tables import EPISODES, read_table
from hotlap.studies.trials import Trial
from hotlap_core.records import Episode

WINDOW_EPISODES = 100
_RACING_WINDOW_EPISODES = 20
CURVE_POINTS = 100


class Result(NamedTuple):
    variant: str
    seed: int
    steps: int
    measures: dict[str, float | None]
    """The columns of results.csv."""
    scores: list[float]
    """Of the training episodes."""
    curve: NDArray[np.float64]
    """At even spaces over the steps: the recent mean score, or of a race the recent mean laps."""


def read_scores(run: Path, skipped: int = 0) -> list[float]:
    return [float(row["score"]) for row in read_table(run, EPISODES, skipped)]


def trailing_means(values: Sequence[float], window: int) -> NDArray[Any]:
    """Each covers the last `window` values, or as many as there are."""
    totals, ends = np.cumsum([0.0, *values]), np.arange(1, len(values) + 1)
    starts = np.maximum(ends - window, 0)
    means: NDArray[Any] = (totals[ends] - totals[starts]) / (ends - starts)
    return means


def solved_at(scores: Sequence[float], goal: float | None) -> int | None:
    """The episodes played when the mean of the last 100 first reached the goal."""
    if goal is None:
        return None
    means = trailing_means(scores, WINDOW_EPISODES)[WINDOW_EPISODES - 1 :]
    reached = np.flatnonzero(means >= goal - 1e-9)
    return int(reached[0]) + WINDOW_EPISODES if len(reached) else None


def race_measures(episodes: Sequence[Episode]) -> dict[str, float | None]:
    """There is no race time unless every track has one, or failing a long track would lower it."""
    if not (races := races_in(episodes)):
        return {}
    means = track_times(races)
    return {
        "finish_rate": fmean(race.finished for race in races),
        "race_frames": fmean(filter(None, means.values())) if all(means.values()) else None,
        "wrong_way_rate": fmean(race.wrong_way for race in races),
        **{f"{track}_frames": mean for track, mean in means.items()},
    }


def result_of(variant: str, trial: Trial, game: GameFacts) -> Result:
    outcome, rows, steps = trial.outcome(), read_table(trial.folder, EPISODES), trial.settings.steps
    assert outcome
    assert steps
    scores = [float(row["score"]) for row in rows]
    measures = {
        "solved_at_episode": solved_at(scores, game.solved_score),
        "final_score": fmean(scores[-WINDOW_EPISODES:]) if scores else None,
        "greedy_score": fmean(each.score for each in outcome.episodes),
        **race_measures(outcome.episodes),
        "episodes": len(scores),
        "seconds": outcome.seconds,
    }
    recent = trailing_means(scores, WINDOW_EPISODES)
    if game.training_tracks:
        recent = trailing_means([float(row["laps"]) for row in rows], _RACING_WINDOW_EPISODES)
    points = np.linspace(0, steps, CURVE_POINTS + 1)[1:]
    ended = np.searchsorted([float(row["env_steps"]) for row in rows], points, side="right")
    return Result(
        variant, trial.settings.seed, steps, measures, scores, np.append(np.nan, recent)[ended]
    )
