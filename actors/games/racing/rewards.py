"""The built-in rewards. A user's own is a function of the same kind.

`before` and `after` map the game file's variables to their values on each side of a step. They also
hold `distance` along the track, `off_centre` and `mishap`. A function gets the game file's [rules]
if it has a parameter of that name. It returns a number, or named terms that add up to the reward.
"""

from collections.abc import Callable, Mapping
from typing import Any

from actors.games.racing.game_file import Rules

Variables = Mapping[str, float]

_TOP_SPEED_REWARD = 0.1
_REACHING_TOP_SPEED_REWARD = 2.0
_MOST_STEPS_OFF_CENTRE = 4.0
_FAST_PACE = 1.25
"""Of top speed along the centre line, with boosts and by cutting bends."""


def speed_reward(before: Variables, after: Variables, rules: Rules) -> float:
    """It pays the same at any speed above the target, and in either direction."""
    if after["finished"]:
        return 1.0
    if after["mishap"]:
        return -1.0
    return float(after["speed"] >= (rules.target_speed or rules.top_speed / 2))


def lap_time_reward(before: Variables, after: Variables, rules: Rules) -> dict[str, float]:
    """Pays for distance along the track, so backwards costs what forwards earns.

    Every clean race earns about the same total, and the discount makes earning it sooner worth
    more. Speed is paid for when gained and charged when lost. That bills a drift at once for
    distance that it only costs later, and that a picture barely shows. Under a discount the two do
    not cancel: they also amount to 2 x (1 - discount) a step for top speed, in any direction.
    """
    top_distance = rules.top_step_units
    # Bounded, because a car that is set back can lose a great deal of ground in one step.
    pace = max(-2.0, min(2.0, (after["distance"] - before["distance"]) / top_distance))
    straying = min(_MOST_STEPS_OFF_CENTRE, after["off_centre"] / top_distance)
    return {
        "distance": _TOP_SPEED_REWARD * pace,
        "speed": _REACHING_TOP_SPEED_REWARD * (after["speed"] - before["speed"]) / rules.top_speed,
        "off_centre": -rules.off_centre_penalty * straying,
        "mishap": -rules.mishap_penalty * after["mishap"],
    }


REWARDS: dict[str, Callable[..., Any]] = {"speed": speed_reward, "lap-time": lap_time_reward}


def largest_return(reward: str, horizon_steps: float) -> float:
    """What a fast car can earn from any state, when the discount sums that many steps."""
    if reward == "speed":
        return horizon_steps
    return _FAST_PACE * (_TOP_SPEED_REWARD * horizon_steps + _REACHING_TOP_SPEED_REWARD)
