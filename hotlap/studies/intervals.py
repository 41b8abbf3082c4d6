"""Bootstrap intervals of a mean over seeds, and what they do and do not show."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

LEAST_SEEDS = 3
_RESAMPLES = 10_000


class Interval(NamedTuple):
    mean: float
    low: float
    high: float
    seeds: int
    variance: float
    """Of the mean."""


def bootstrap(values: ArrayLike) -> NDArray[Any]:
    """The mean over the first axis, and the two ends of its 95% percentile interval."""
    values = np.asarray(values, float)
    count = len(values)
    picks = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    return np.array([values.mean(axis=0), *np.percentile(picks @ values / count, [2.5, 97.5], 0)])


def interval(values: Sequence[float]) -> Interval:
    # Rounded, or equal values could give ends that differ in their last bits.
    mean, low, high = bootstrap(values).round(9).tolist()
    variance = float(np.var(values, ddof=1)) / len(values) if len(values) > 1 else math.inf
    return Interval(mean, low, high, len(values), variance)


def _beyond_chance(a: Interval, b: Interval, pairs: int) -> bool:
    """Welch's test, at 5% over all the pairs together.

    A few seeds give bootstrap intervals so narrow that, among four equal variants, some pair
    would fail to overlap in one study of three.
    """
    if not (variance := a.variance + b.variance):
        return True
    freedom = variance**2 / sum(each.variance**2 / (each.seeds - 1) for each in (a, b))
    by_chance = abs(np.random.default_rng(0).standard_t(freedom, 10 * _RESAMPLES))
    return bool((by_chance >= abs(a.mean - b.mean) / variance**0.5).mean() < 0.05 / pairs)


def verdict(intervals: Mapping[str, Interval], higher_is_better: bool) -> str:
    judged = {name: each for name, each in intervals.items() if each.seeds >= LEAST_SEEDS}
    if len(judged) < 2:
        return f"no difference was shown, which takes two variants of {LEAST_SEEDS} seeds."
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
