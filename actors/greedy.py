"""Greedy episodes, and how sets of them are ranked."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from threadpoolctl import threadpool_limits

from actors.games.environment import Environment
from actors.games.registry import open_environment
from actors.policy import Policy
from hotlap_core.config.settings import Settings
from hotlap_core.records import Episode, Race

# Policies are picked on one series of openings and reported on another.
SELECTION_SEEDS, REPORT_SEEDS = range(2)
_NO_TIME = 1e6
"""More frames than any race takes."""


def greedy_steps(
    environment: Environment, policy: Policy, track: str | None, seeds: Sequence[int]
) -> Iterator[Episode | None]:
    """Yields once a step, so that the caller can do other work. The last yield is the result."""
    frame, opening_actions = environment.begin_evaluation(track, seeds)
    policy.begin(frame)
    over = False
    while not over:
        action = opening_actions.pop() if opening_actions else policy.act()
        frame, _, terminated, truncated, _ = environment.step(action)
        policy.observe(action, frame)
        over = terminated or truncated
        yield environment.episode() if over else None


def play_greedily(
    environment: Environment, policy: Policy, track: str | None, seeds: Sequence[int]
) -> Episode:
    return next(filter(None, greedy_steps(environment, policy, track, seeds)))


def races_in(episodes: Iterable[Episode]) -> list[Race]:
    return [each for each in episodes if isinstance(each, Race)]


def track_times(races: Iterable[Race]) -> dict[str, float | None]:
    """The mean time of each track's finished races."""
    times: dict[str, list[int]] = {}
    for race in races:
        times.setdefault(race.track, []).extend(filter(None, [race.race_frames]))
    return {track: fmean(each) if each else None for track, each in times.items()}


def rank(episodes: Sequence[Episode]) -> tuple[float, ...]:
    """Higher is better. Races go by finish rate, then race time, then distance.

    Only other games go by the score, because under the speed reward a slower car scores more.
    """
    if not (races := races_in(episodes)):
        return (fmean(each.score for each in episodes),)
    by_track = track_times(races).values()
    # Unless every track has a time, a mean would favour the policy that fails the longest one.
    frames = fmean(filter(None, by_track)) if all(by_track) else _NO_TIME
    return fmean(bool(race.race_frames) for race in races), -frames, fmean(r.laps for r in races)


@contextlib.contextmanager
def playing(settings: Settings, rendered: bool = False) -> Iterator[Environment]:
    """On one thread, as in an actor: more only spin on matrices this small."""
    with (
        threadpool_limits(1, "blas"),
        contextlib.closing(open_environment(settings, "rgb_array" if rendered else None)) as game,
    ):
        yield game
