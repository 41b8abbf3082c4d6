"""The rules of one episode, from the game's variables alone."""

import math

from actors.emulators.base import Values
from actors.games.racing.game_file import Rules
from actors.games.racing.progress import Progress
from actors.games.racing.rewards import REWARDS, Step
from hotlap_core.config.settings import RewardName
from hotlap_core.records import Race


class Referee:
    def __init__(
        self, rules: Rules, progress: Progress, reward: RewardName, values: Values, training: bool
    ) -> None:
        self._rules = rules
        self._progress = progress
        self._reward = REWARDS[reward]
        self._training = training
        self._speed = values["speed"]
        self._power = self._lowest_power = values["power"]
        self._distance = self._first_distance = self._best_distance = progress.distance
        self._steps = self._stalled_steps = self._wrong_way_steps = 0
        self._score = 0.0
        self._finished = self._went_wrong_way = False

    def judge(self, values: Values) -> tuple[float, bool, bool]:
        """Moves the progress on. Gives the reward, and whether it terminates or truncates."""
        (progress := self._progress).update(values)
        rules, power, distance = self._rules, values["power"], progress.distance
        # The flag flickers at lap lines, so it only counts once it has been held.
        self._wrong_way_steps = self._wrong_way_steps + 1 if values["wrong_way"] else 0
        step = Step(
            speed=values["speed"],
            speed_gain=values["speed"] - self._speed,
            distance=distance - self._distance,
            off_centre=progress.off_centre,
            lost_power=power < self._power,
            wrong_way=self._wrong_way_steps >= rules.wrong_way_steps,
            destroyed=bool(values["destroyed"]),
            set_back=progress.set_back,
            finished=bool(values["finished"]),
        )
        reward = self._reward(step, rules)
        self._steps += 1
        self._speed = step.speed
        self._score += reward
        if step.set_back:  # or the time to regain that ground would look like a stall
            self._best_distance = -math.inf
        self._stalled_steps = 0 if distance > self._best_distance else self._stalled_steps + 1
        self._power, self._lowest_power = power, min(power, self._lowest_power)
        self._distance, self._best_distance = distance, max(distance, self._best_distance)
        self._finished = step.finished
        self._went_wrong_way |= step.wrong_way

        spoilt = step.wrong_way or power < rules.training_power_share * rules.full_power
        terminated = step.finished or step.destroyed or (self._training and spoilt)
        cut_off = self._steps >= rules.step_limit or self._stalled_steps >= rules.patience_steps
        if terminated and self._training and rules.bootstrap_endings and not step.destroyed:
            return reward, False, True
        return reward, terminated, cut_off and not terminated

    def episode(self, track: str, start: int) -> Race:
        timed = self._finished and start == 0
        return Race(
            track=track,
            start=start,
            steps=self._steps,
            score=round(self._score, 3),
            finished=self._finished,
            race_frames=self._steps * self._rules.frames_per_step if timed else None,
            laps=round((self._distance - self._first_distance) / self._progress.line.length, 3),
            lowest_power=self._lowest_power,
            wrong_way=self._went_wrong_way,
        )
