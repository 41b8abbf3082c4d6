"""The rules of one episode, from the game's variables alone."""

import math
from collections import defaultdict

from actors.emulators.base import Values
from actors.games.racing.game_file import Rules
from actors.games.racing.progress import Progress
from actors.games.racing.reward_function import RewardFunction
from actors.games.racing.rewards import Variables
from actors.games.racing.stopwatch import Stopwatch
from hotlap_core.records import Race


class Referee:
    def __init__(
        self,
        rules: Rules,
        progress: Progress,
        reward: RewardFunction,
        values: Values,
        training: bool,
    ) -> None:
        self._rules = rules
        self._progress = progress
        self._reward = reward
        self._training = training
        self.stopwatch = Stopwatch(rules, progress, values)
        self._last = self._variables(values, mishap=False)
        self._lowest_power = values.get("power")
        self._first_distance = self._best_distance = progress.distance
        self._steps = self._stalled_steps = self._wrong_way_steps = self.collisions = 0
        self._score = 0.0
        self._term_totals = defaultdict[str, float](float)
        self._finished = self._went_wrong_way = False

    def _variables(self, values: Values, mishap: bool) -> Variables:
        """As a reward reads them."""
        progress, laps = self._progress, self._rules.laps or math.inf
        finished = int(progress.distance >= laps * progress.line.length)
        own = {"distance": progress.distance, "off_centre": progress.off_centre}
        return {"finished": finished, **values, **own, "mishap": int(mishap)}

    def judge(self, values: Values) -> tuple[float, bool, bool]:
        """Moves the progress on. Gives the reward, and whether it terminates or truncates."""
        (progress := self._progress).update(values)
        rules, before, distance = self._rules, self._last, progress.distance
        # The flag flickers at lap lines, so it only counts once it has been held.
        self._wrong_way_steps = self._wrong_way_steps + 1 if values.get("wrong_way") else 0
        wrong_way = self._wrong_way_steps >= rules.wrong_way_steps
        destroyed = bool(values.get("destroyed"))
        hit = bool(values.get("collision")) or values.get("power", 0) < before.get("power", 0)
        self._last = self._variables(values, hit or destroyed or wrong_way or progress.set_back)
        reward, terms = self._reward(before, self._last)
        self._steps += 1
        self.collisions += hit
        self._score += reward
        for name, paid in terms.items():
            self._term_totals[name] += paid
        if progress.set_back:  # or the time to regain that ground would look like a stall
            self._best_distance = -math.inf
        self._stalled_steps = 0 if distance > self._best_distance else self._stalled_steps + 1
        self._best_distance = max(distance, self._best_distance)
        if self._lowest_power is not None:
            self._lowest_power = min(values["power"], self._lowest_power)
        self._finished = bool(self._last["finished"])
        self._went_wrong_way |= wrong_way

        spoilt = wrong_way or rules.power_share(values) < rules.training_power_share
        terminated = self._finished or destroyed or (self._training and spoilt)
        cut_off = self._steps >= rules.step_limit or self._stalled_steps >= rules.patience_steps
        if terminated and self._training and rules.bootstrap_endings and not destroyed:
            return reward, False, True
        return reward, terminated, cut_off and not terminated

    def episode(self, track: str, start: int) -> Race:
        stopwatch, timed = self.stopwatch, self._finished and start == 0
        driven = self._progress.distance - self._first_distance
        return Race(
            track=track,
            start=start,
            steps=self._steps,
            score=round(self._score, 3),
            finished=self._finished,
            race_frames=stopwatch.now.frames if timed else None,
            game_time=str(stopwatch.now) if timed and stopwatch.now.hundredths else None,
            lap_frames=[] if start else stopwatch.lap_frames(),
            lap_game_times=[] if start else stopwatch.lap_game_times(),
            laps=round(driven / self._progress.line.length, 3),
            lowest_power=self._lowest_power,
            wrong_way=self._went_wrong_way,
            reward_terms={name: round(total, 3) for name, total in self._term_totals.items()},
        )
