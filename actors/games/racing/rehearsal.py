"""The scripted driver races under the referee, to find what would spoil training in silence."""

from typing import Any, NamedTuple

from actors.emulators.base import Values
from actors.games.racing.environment import RacingEnv
from actors.games.racing.progress import MOST_GAIN
from hotlap_core.records import Race

LAP_CHECKS = "distance over the line, the lap count, cut-offs and the reward"
_TABLES = "variables.checkpoint, last_checkpoint, checkpoints_x, checkpoints_y and fork"
_JUMP_STEPS = 8
"""Of top speed. A car deep inside a sharp bend can pass a few gates at once."""
_EVIDENCE_STEPS = 3


class Moment(NamedTuple):
    values: Values
    measured: float
    moved: float
    set_back: bool
    reward: float


class Rehearsal:
    """One race on one track."""

    def __init__(self, environment: RacingEnv, track: str) -> None:
        self.track, self._rules = track, environment.game.rules
        environment.reset(options={"track": track})
        progress = environment.progress
        self._line = progress.line
        self._moments = [Moment(environment.values, progress.measured, 0.0, False, 0.0)]
        for action in environment.scripted_actions():
            _, reward, terminated, truncated, _ = environment.step(action)
            facts = progress.measured, progress.moved, progress.set_back
            self._moments.append(Moment(environment.values, *facts, reward))
            if terminated or truncated:
                break
        self._cut_off = not terminated
        self.race: Race = environment.episode()

    @property
    def got_round(self) -> bool:
        """A whole lap, and on past the line."""
        return self.race.finished or self.race.laps > 1.1

    def _series(self, variable: str) -> list[int]:
        """Zeros, if the game file does not have it."""
        return [moment.values.get(variable, 0) for moment in self._moments]

    def _jumps(self) -> list[int]:
        moments, slack = self._moments, _JUMP_STEPS * self._rules.top_step_units
        return [
            step
            for step, now in enumerate(moments[1:], 1)
            if abs(now.measured - moments[step - 1].measured) > MOST_GAIN * now.moved + slack
            and not now.set_back
        ]

    def _jump(self) -> str | None:
        if not (jumps := self._jumps()):
            return None
        before, after = self._moments[jumps[0] - 1 : jumps[0] + 1]
        return (
            f"the distance jumps by {after.measured - before.measured:,.0f} units at step "
            f"{jumps[0]}, while the car moves {after.moved:.0f} ({len(jumps)} jump(s) in all). "
            f"Check {_TABLES if self._line.is_the_games else 'its line or recorded_lap'}"
        )

    def _stuck_counter(self) -> str | None:
        segments = self.race.laps * (len(self._line.points) - 1)
        known = self._moments[0].values
        if "checkpoint" in known and segments > 3 and len(set(self._series("checkpoint"))) == 1:
            return "the waypoint never changes as the car drives on. Check variables.checkpoint"
        laps = self._series("lap")
        if "lap" in known and abs(laps[-1] - laps[0] - self.race.laps) > 1.1:
            return (
                f"the car drove {self.race.laps:.1f} laps, but the lap went from {laps[0]} to "
                f"{laps[-1]}. Check variables.lap"
            )
        return None

    def _wrong_ending(self) -> str | None:
        when = f"after {self.race.laps:.1f} laps"
        if self.race.finished and self.race.laps < 0.02:
            return f"the race counts as finished {when}. Check variables.finished"
        if not self._cut_off:
            return None
        if self.race.steps >= self._rules.step_limit:
            return f"the race is cut off at {self.race.steps:,} steps, {when}. Raise step_limit"
        recent = slice(-self._rules.patience_steps - 2, None)
        powers, last = self._series("power")[recent], self._moments[-1]
        if powers[-1] < 0 and not last.moved:
            return f"the car lies still with no power {when}, but is not destroyed. Check destroyed"
        if powers[-1] < max(powers) or self.race.wrong_way or "power" not in last.values:
            return None  # the driver has crashed, which is no fault of the game file
        return (
            f"the race is cut off as stalled {when}, with no crash. If it was over, check "
            "finished. If not, check patience_steps, variables.checkpoint and the waypoint tables"
        )

    def _flat_reward(self) -> str | None:
        rewards, speeds = {moment.reward for moment in self._moments[1:-1]}, self._series("speed")
        # From a flying start, a clean race rightly earns the same speed reward at every step.
        flying = min(speeds) > self._rules.top_speed / 2
        if len(rewards) != 1 or (flying and min(rewards) > 0):
            return None
        return f"the reward is {min(rewards):g} at every step. Check speed and target_speed"

    def faults(self) -> list[str]:
        """Each names what to edit."""
        found = (self._jump(), self._stuck_counter(), self._wrong_ending(), self._flat_reward())
        return [f"On {self.track}, {fault} in the game file." for fault in found if fault]

    def evidence(self) -> dict[str, Any]:
        """The car's variables around the first laps' ends, the first jumps and the race's end."""
        laps = self._series("lap")
        crossings = [step for step in range(1, len(laps)) if laps[step] != laps[step - 1]]
        events = [*crossings[:2], *self._jumps()[:2], len(laps) - 1]
        steps = {at + n for at in events for n in range(-_EVIDENCE_STEPS, _EVIDENCE_STEPS)}
        rows = {
            step: " ".join(map(str, [round(moment.measured), *moment.values.values()]))
            for step, moment in enumerate(self._moments)
            if step in steps
        }
        columns = " ".join(["distance", *self._moments[0].values])
        return {"race": self.race.model_dump(), "columns": columns, "steps": rows}
