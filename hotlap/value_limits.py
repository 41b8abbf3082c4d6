"""The range of returns that a distributional head covers, unless the user has chosen it."""

import contextlib

import numpy as np

from actors.games.gymnasium_game import GymnasiumGame
from actors.games.opening import open_environment
from actors.games.random_play import sample_play
from actors.games.rewards import largest_return
from hotlap_core.recipes import Kind
from hotlap_core.settings import Settings

_ATARI_VALUE_LIMIT = 10.0


def _horizon_steps(settings: Settings) -> float:
    return 1 / max(1 - settings.discount, 1e-3)


def usual_value_limit(settings: Settings, kind: Kind) -> float:
    """For a race's own reward, and elsewhere for rewards of about one."""
    if kind == "pictures":
        return _ATARI_VALUE_LIMIT
    horizon = _horizon_steps(settings)
    return round(largest_return(settings.reward, horizon) if kind == "racing" else horizon, 6)


def with_measured_value_limit(settings: Settings, kind: Kind) -> Settings:
    """Widens the range for a Gymnasium game that is seen to pay more than the usual one holds."""
    if kind == "racing" or settings.value_limit or not settings.distributional:
        return settings
    with contextlib.closing(open_environment(settings)) as game:
        assert isinstance(game, GymnasiumGame)
        sizes = np.abs([0.0] if game.is_known else sample_play(game).rewards)
    # The most that it could pay at every step, or twice a rare prize.
    steady = np.quantile(sizes, 0.75) * min(_horizon_steps(settings), game.step_limit)
    limit = float(f"{max(steady, 2 * sizes.max()):.3g}")
    if limit <= 1.01 * usual_value_limit(settings, kind):
        return settings
    return settings.model_copy(update={"value_limit": limit})
