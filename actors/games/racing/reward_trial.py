"""Tries a reward on a lap and on a crash, before any training is spent on it."""

from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

from actors.games.racing.driver import can_drive
from actors.games.racing.environment import RacingEnv
from hotlap_core.records import Race

_CRASH_STEPS = 150
_RETURN_MARGIN = 1.5


class Drive(NamedTuple):
    title: str
    rewards: list[float]
    race: Race


def _drive(environment: RacingEnv, title: str, actions: Iterable[int]) -> Drive:
    environment.reset(options={"track": environment.game.training_tracks[0]})
    rewards, progress = [], environment.progress
    end = max(0.0, progress.distance) + progress.line.length
    for action in actions:
        _, reward, terminated, truncated, _ = environment.step(action)
        rewards.append(reward)
        if terminated or truncated or progress.distance >= end:
            break
    return Drive(title, rewards, environment.episode())


def try_reward(environment: RacingEnv) -> list[Drive]:
    names, drives = environment.action_names, []
    if can_drive(names):
        drives.append(_drive(environment, "the scripted driver", environment.scripted_actions()))
    return [*drives, _drive(environment, f"holding {names[0]}", [0] * _CRASH_STEPS)]


def describe_rewards(reward: str, drives: list[Drive]) -> Iterator[str]:
    for title, rewards, race in drives:
        terms = "".join(f", {name} {paid:+g}" for name, paid in race.reward_terms.items())
        yield (
            f"{reward} pays {race.score:+g} for {race.laps:.1f} laps by {title}, from "
            f"{min(rewards):+.3g} to {max(rewards):+.3g} a step{terms.replace(',', ':', 1)}"
        )


def measured_largest_return(drives: list[Drive], discount: float) -> float:
    """With room for an agent that is better, or worse, than these drives."""
    returns = (
        abs(each)
        for drive in drives
        for each in accumulate(reversed(drive.rewards), lambda later, now: now + discount * later)
    )
    return float(f"{_RETURN_MARGIN * max(returns) or 1:.3g}")
