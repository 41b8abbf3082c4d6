"""The two rewards, as pure functions of what happened in a step."""

from collections.abc import Callable
from dataclasses import dataclass

from actors.games.racing.game_file import Rules
from hotlap_core.config.settings import RewardName

_TOP_SPEED_REWARD = 0.1
_REACHING_TOP_SPEED_REWARD = 2.0
_MOST_STEPS_OFF_CENTRE = 4.0
_FAST_PACE = 1.25
"""Of top speed along the centre line, with boosts and by cutting bends."""


@dataclass(frozen=True)
class Step:
    speed: int
    speed_gain: int
    distance: float
    """Gained along the centre line; negative when driving backwards."""
    off_centre: float
    """The distance to the centre line."""
    lost_power: bool
    wrong_way: bool
    destroyed: bool
    set_back: bool
    finished: bool

    @property
    def mishap(self) -> bool:
        return self.lost_power or self.destroyed or self.wrong_way or self.set_back


def speed_reward(step: Step, rules: Rules) -> float:
    """It pays the same at any speed above the target, and in either direction."""
    if step.finished:
        return 1.0
    if step.mishap:
        return -1.0
    return float(step.speed >= rules.target_speed)


def lap_time_reward(step: Step, rules: Rules) -> float:
    """Pays for distance along the track, so backwards costs what forwards earns.

    Every clean race earns about the same total, and the discount makes earning it sooner worth
    more. Speed is paid for when gained and charged when lost. That bills a drift at once for
    distance that it only costs later, and that a picture barely shows. Under a discount the two do
    not cancel: they also amount to 2 x (1 - discount) a step for top speed, in any direction.
    """
    top_distance = rules.top_step_units
    # Bounded, because a car that is set back can lose a great deal of ground in one step.
    pace = max(-2.0, min(2.0, step.distance / top_distance))
    gain = _REACHING_TOP_SPEED_REWARD * step.speed_gain / rules.top_speed
    straying = rules.off_centre_penalty * min(
        _MOST_STEPS_OFF_CENTRE, step.off_centre / top_distance
    )
    return _TOP_SPEED_REWARD * pace + gain - straying - rules.mishap_penalty * step.mishap


REWARDS: dict[RewardName, Callable[[Step, Rules], float]] = {
    "speed": speed_reward,
    "lap-time": lap_time_reward,
}


def largest_return(reward: RewardName, horizon_steps: float) -> float:
    """What a fast car can earn from any state, when the discount sums that many steps."""
    if reward == "speed":
        return horizon_steps
    return _FAST_PACE * (_TOP_SPEED_REWARD * horizon_steps + _REACHING_TOP_SPEED_REWARD)
