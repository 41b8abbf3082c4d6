"""A scripted driver. It reads only the game file's variables, never the picture."""

from collections.abc import Collection

from actors.emulators.base import Values
from actors.games.racing.centre_line import degrees_right, position
from actors.games.racing.game_file import Game
from actors.games.racing.progress import Progress

_NEEDED_ACTIONS = {"accelerate", "left", "right"}
_CHORD_FRAMES = 8
_SLOWEST_DRIFT_SHARE = 0.25


def can_drive(actions: Collection[str]) -> bool:
    return _NEEDED_ACTIONS.issubset(actions)


class Driver:
    """Steers at a point ahead on the centre line, for one episode. It knows actions by name."""

    def __init__(self, game: Game, track: str, actions: Collection[str]) -> None:
        self._rules, self._tuning, self._actions = game.rules, game.tuning(track), actions
        self._nose: complex | None = None
        self._last_action = ""

    def choose(self, progress: Progress, values: Values) -> str:
        wishes = self._wishes(progress, values)
        self._last_action = next(name for name in wishes if name in self._actions)
        return self._last_action

    def _bend_degrees(self, progress: Progress, frames: float) -> float:
        """The most that the road turns from the car's path, in that long at top speed."""
        chord = _CHORD_FRAMES * self._rules.top_speed / self._rules.speed_per_unit_a_frame
        path = progress.path
        return max(
            abs(degrees_right(path, progress.ahead((n + 1) * chord) - progress.ahead(n * chord)))
            for n in range(1 + int(frames / _CHORD_FRAMES))
        )

    def _wishes(self, progress: Progress, values: Values) -> list[str]:
        """Actions from the best down. The last is one that it always has."""
        rules, tuning = self._rules, self._tuning
        units_a_frame = values["speed"] / rules.speed_per_unit_a_frame
        aim = progress.ahead(tuning.aim_distance + tuning.aim_frames * units_a_frame)
        nose = progress.nose
        turned, self._nose = degrees_right(self._nose or nose, nose), nose
        # The car's path lags its nose, so the nose has to point past the aim by some of that slip.
        slip = degrees_right(progress.path, nose)
        error = degrees_right(nose, aim - position(values)) + tuning.slip_gain * slip
        # Steering that winds down slowly goes on turning the car after it is let go.
        error -= tuning.turn_gain * turned
        side = "right" if error > 0 else "left"

        wishes = []
        if values.get("airborne") and abs(error) < tuning.drift_degrees:
            wishes.append("land")
        too_fast = tuning.brake_speed and values["speed"] > tuning.brake_speed
        if too_fast and self._bend_degrees(progress, tuning.brake_frames) > 60:
            wishes.append("brake")
        sliding = tuning.lift_degrees and abs(slip) > tuning.lift_degrees and slip * error > 0
        # A drift has no throttle, and a car at rest may not turn.
        rolling = values["speed"] > _SLOWEST_DRIFT_SHARE * rules.top_speed
        if rolling and (sliding or abs(error) > tuning.drift_degrees):
            wishes.append(f"drift_{side}")
        if tuning.lean_degrees and abs(error) > tuning.lean_degrees:
            wishes.append(f"lean_{side}")
        if abs(error) > tuning.steer_degrees:
            return [*wishes, side]
        # A boost takes a fresh press.
        idle = values.get("boosts") and not values.get("boost_frames")
        ready = idle and tuning.boost_frames and self._last_action != "boost"
        if ready and self._bend_degrees(progress, tuning.boost_frames) < 30:
            wishes.append("boost")
        return [*wishes, "accelerate"]
