"""Holds the replay ratio from both sides.

The learner is given no batch before it is due, and actors are given no credit that would put them
more than `slack_steps` ahead of the learner.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

from hotlap_core.config.settings import Settings
from hotlap_core.records import Counters
from hotlap_core.transport.messages import CHUNK_STEPS

CREDIT_STEPS = 2 * CHUNK_STEPS
"""One chunk to play while the one before is on its way."""
LEASE_SECONDS = 5.0


@dataclass
class Holder:
    address: bytes
    heard_at: float
    steps_played: int
    until_step: int

    @property
    def credit(self) -> int:
        return max(0, self.until_step - self.steps_played)


class RatioControl:
    def __init__(self, settings: Settings, counters: Counters) -> None:
        self._counters = counters
        self._steps_per_update = settings.batch_size / Fraction(str(settings.replay_ratio))
        self.step_limit: float = settings.steps or math.inf
        self.holders: dict[int, Holder] = {}
        """By incarnation, with whoever has waited longest for credit first."""

    @property
    def updates_due(self) -> int:
        earning_steps = max(0, self._counters.env_steps - self._counters.warmup_steps)
        return earning_steps // self._steps_per_update

    @property
    def slack_steps(self) -> int:
        # The batches that the learner has fetched ahead count as much as one more actor's credit.
        return CREDIT_STEPS * (len(self.holders) + 1) + math.ceil(self._steps_per_update)

    @property
    def done(self) -> bool:
        counters = self._counters
        return counters.env_steps >= self.step_limit and counters.updates >= self.updates_due

    def warm_up_again(self, steps: int) -> None:
        """No update falls due until this many more are stored. Those already owed are forgiven."""
        counters = self._counters
        paid_steps = math.floor(counters.updates * self._steps_per_update)
        counters.warmup_steps = max(0, counters.env_steps + steps - paid_steps)

    def note_actor(self, incarnation: int, address: bytes, steps_played: int, now: float) -> None:
        """An actor's own count also frees the credit that it spent on chunks that were lost."""
        holder = self.holders.setdefault(incarnation, Holder(address, now, 0, 0))
        holder.address, holder.heard_at = address, now
        holder.steps_played = max(holder.steps_played, steps_played)
        holder.until_step = max(holder.until_step, holder.steps_played)

    def expire(self, now: float) -> None:
        for incarnation, holder in list(self.holders.items()):
            if now - holder.heard_at > LEASE_SECONDS:
                del self.holders[incarnation]

    def grant(self) -> set[int]:
        """Hands out whatever credit there is room for, and returns who got some."""
        counters = self._counters
        learned_steps = counters.warmup_steps + int(counters.updates * self._steps_per_update)
        promised_steps = counters.env_steps + sum(each.credit for each in self.holders.values())
        granted = set()
        for incarnation in list(self.holders) * (CREDIT_STEPS // CHUNK_STEPS):
            # Whole chunks only: a trickle of credit would cost a message every few steps.
            steps = int(min(CHUNK_STEPS, self.step_limit - promised_steps))
            if steps <= 0 or promised_steps + steps > learned_steps + self.slack_steps:
                break
            holder = self.holders[incarnation]
            if holder.credit + steps <= CREDIT_STEPS:
                holder.until_step += steps
                promised_steps += steps
                self.holders[incarnation] = self.holders.pop(incarnation)
                granted.add(incarnation)
        return granted
