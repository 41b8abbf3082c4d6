"""Keeps the play after training in proportion to the run, for a game that never ends by itself."""

import sys
from collections.abc import Iterable, Iterator

from actors.games.playable import Playable
from hotlap_core.records import Episode

_ENDLESS_FILM_STEPS = 900


def _never_ended(environment: Playable, episode: Episode) -> bool:
    return environment.may_never_end and episode.steps >= environment.step_limit


def in_proportion(
    environment: Playable, episodes: Iterable[Episode], run_steps: int
) -> Iterator[Episode]:
    """It plays fewer episodes and not shorter ones, so that scores still compare."""
    steps = 0
    for number, episode in enumerate(episodes, 1):
        yield episode
        if _never_ended(environment, episode):
            steps += episode.steps
            last = steps >= run_steps
            print(
                f"Greedy episode {number} had not ended after {episode.steps:,} steps"
                f"{', so no more are played' * last}. --step-limit sets a shorter limit.",
                file=sys.stderr,  # `eval --json` may be printing its result
            )
            if last:
                return


def shorten_film(environment: Playable, episode: Episode) -> None:
    """Call it last, before filming this episode: it lowers the environment's step limit."""
    if _never_ended(environment, episode):
        environment.step_limit = _ENDLESS_FILM_STEPS
        print(f"The video shows the first {_ENDLESS_FILM_STEPS} steps only.", file=sys.stderr)
