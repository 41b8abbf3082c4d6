"""Keeps the play after training in proportion to the run, for a game that never ends by itself."""

import sys
from collections.abc import Iterable, Iterator

from actors.games.environment import Environment
from hotlap_core.records import Episode

_ENDLESS_VIDEO_STEPS = 900


def _never_ended(environment: Environment, episode: Episode) -> bool:
    return environment.may_never_end and episode.steps >= environment.step_limit


def in_proportion(
    environment: Environment, episodes: Iterable[Episode], run_steps: int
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


def shorten_video(environment: Environment, episode: Episode) -> None:
    """Call it last, before recording this episode: it lowers the environment's step limit."""
    if _never_ended(environment, episode):
        environment.step_limit = _ENDLESS_VIDEO_STEPS
        print(f"The video shows the first {_ENDLESS_VIDEO_STEPS} steps only.", file=sys.stderr)
