"""Bootstrap intervals of a mean over seeds, and what they do and do not show."""

import itertools
import warnings
from collections.abc import Mapping, Sequence
from statistics import stdev
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

LEAST_SEEDS = 3


class Interval(NamedTuple):
    mean: float
    low: float
    high: float
    seeds: int
    deviation: float


def bootstrap(values: ArrayLike) -> NDArray[Any]:
    """The mean over the first axis, and the two ends of its 95% percentile interval."""
    from scipy import stats  # it is slow to load

    values = np.asarray(values, float)
    mean = values.mean(axis=0)
    if len(values) == 1:
        return np.array([mean] * 3)
    # A curve has no value until its first episode has ended.
    with warnings.catch_warnings(action="ignore", category=stats.DegenerateDataWarning):
        found = stats.bootstrap([values], np.mean, method="percentile", batch=1000, rng=0)
    return np.array([mean, *found.confidence_interval])


def interval(values: Sequence[float]) -> Interval:
    # Rounded, or equal values could give ends that differ in their last bits.
    mean, low, high = bootstrap(values).round(9).tolist()
    return Interval(mean, low, high, len(values), stdev(values) if len(values) > 1 else 0.0)


def _beyond_chance(a: Interval, b: Interval, pairs: int) -> bool:
    """Welch's test, at 5% over all the pairs together.

    A few seeds give bootstrap intervals so narrow that, among four equal variants, some pair
    would fail to overlap in one study of three.
    """
    from scipy import stats

    samples = a.mean, a.deviation, a.seeds, b.mean, b.deviation, b.seeds
    return bool(stats.ttest_ind_from_stats(*samples, equal_var=False).pvalue < 0.05 / pairs)


def verdict(intervals: Mapping[str, Interval], higher_is_better: bool) -> str:
    judged = {name: each for name, each in intervals.items() if each.seeds >= LEAST_SEEDS}
    if len(judged) < 2:
        return f"no difference was shown: that needs two variants with {LEAST_SEEDS} seeds each."
    best_first = sorted(judged, key=lambda name: judged[name].mean, reverse=higher_is_better)
    pairs = list(itertools.combinations(best_first, 2))
    wins, leads = [], []
    for first, second in pairs:
        a, b = judged[first], judged[second]
        if a.low > b.high if higher_is_better else a.high < b.low:
            gap = f"{second} by {abs(a.mean - b.mean):,.4g}"
            if _beyond_chance(a, b, len(pairs)):
                wins.append(f"{first} beats {gap}")
            else:
                leads.append(f"{first} leads {gap}")
    if not wins and not leads:
        return "the intervals overlap, so no difference was shown."
    rest = " No other difference was shown." * (len(wins) < len(pairs))
    found = f"{'; '.join(wins)}.{rest}" if wins else "no difference was shown."
    return found + f" With so few seeds, it may be chance that {'; '.join(leads)}." * bool(leads)
