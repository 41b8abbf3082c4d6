"""A short, seeded spell of random play, which shows what a Gymnasium game really gives."""

import itertools
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from actors.games.global_generators import global_generators_restored, seed_global_generators
from actors.games.gymnasium.environment import GymnasiumGame
from hotlap_core.errors import UserError

# Short episodes show what differs between starts, and then a long spell shows where play leads.
_SPELLS = (*[4] * 14, 200)
_MOST_SECONDS = 5.0
_REPEATED_STEPS = 8


class Sample(NamedTuple):
    least: NDArray[Any]
    """Of each of the reader's values."""
    most: NDArray[Any]
    steps: int
    rewards: list[float]
    terminated: bool
    """Whether any episode ended by the game's own rules."""


def _play(
    game: GymnasiumGame, seed: int, steps: int
) -> Iterator[tuple[NDArray[Any], float | None, bool]]:
    """Each observation's values, with the reward that came with it and whether it is terminal."""
    random = np.random.default_rng(seed)
    seed_global_generators(seed)
    try:
        game.reset(seed=seed)
        yield np.array(game.reader.values(game.observation)), None, False
        for _ in range(steps):
            _, reward, terminated, truncated, _ = game.step(game.random_action(random))
            yield np.array(game.reader.values(game.observation)), reward, terminated
            if terminated or truncated:
                game.reset()
                yield np.array(game.reader.values(game.observation)), None, False
    except UserError:
        raise
    except Exception as error:
        raise UserError(
            f"{game.name} fails in its first steps: {error!r}. "
            "gymnasium.utils.env_checker.check_env shows where."
        ) from error


@global_generators_restored()
def sample_play(game: GymnasiumGame) -> Sample:
    deadline = time.monotonic() + _MOST_SECONDS
    play = itertools.chain.from_iterable(_play(game, *spell) for spell in enumerate(_SPELLS))
    least = most = next(play)[0]
    rewards, ended = [], False
    for values, reward, terminated in play:
        least, most = np.minimum(least, values), np.maximum(most, values)
        rewards += [] if reward is None else [reward]
        ended |= terminated
        if time.monotonic() > deadline:
            break
    return Sample(least.astype(float), most.astype(float), len(rewards), rewards, ended)


@global_generators_restored()
def _repeats(game: GymnasiumGame) -> bool:
    first, second = (
        [(values.tobytes(), reward) for values, reward, _ in _play(game, 0, _REPEATED_STEPS)]
        for _ in range(2)
    )
    return first == second


def check_by_playing(game: GymnasiumGame) -> list[str]:
    """Raises UserError if it cannot be played. A rare reward looks like none, so that is a note."""
    if game.is_known:
        return []
    sample, notes = sample_play(game), []
    if sample.most.ndim > 1 and (sample.least == sample.most).all():
        notes.append(
            f"{game.name}'s picture never changed in {sample.steps} random steps. "
            "Check that the game draws into its observation."
        )
    # A constant reward still teaches something where the agent can end the episode.
    if len(set(sample.rewards)) == 1 and not (any(sample.rewards) and sample.terminated):
        notes.append(
            f"{game.name}'s reward never changed in {sample.steps} random steps: it was always "
            f"{min(sample.rewards):g}. The agent learns nothing until it finds another."
        )
    if not _repeats(game):
        notes.append(
            f"{game.name} ignores its seed, so runs and videos will not repeat exactly. "
            "Draw its random numbers from self.np_random, after super().reset(seed=seed)."
        )
    return notes
