"""A scripted driver. It reads only the game file's variables, never the picture."""

from actors.emulators.base import Values
from actors.games.centre_line import CentreLine, degrees_right, direction, position
from actors.games.game_file import DriverTuning, Game


def choose_action(game: Game, tuning: DriverTuning, line: CentreLine, values: Values) -> str:
    """Steers at a point ahead on the centre line, and drifts when steering is not enough."""
    units_a_frame = values["speed"] / game.rules.speed_per_unit_a_frame
    ahead = tuning.aim_distance + tuning.aim_frames * units_a_frame
    aim = line.point(line.distance(values) + ahead) - position(values)
    nose = direction(values["heading"], game.rules)
    # The car's path lags its nose, so the nose has to point past the aim by some of that slip.
    slip = degrees_right(direction(values["travel_heading"], game.rules), nose)
    error = degrees_right(nose, aim) + tuning.slip_gain * slip
    side = "right" if error > 0 else "left"
    if abs(error) > tuning.drift_degrees and f"drift_{side}" in game.actions:
        return f"drift_{side}"
    return side if abs(error) > tuning.steer_degrees else "accelerate"


def can_drive(game: Game) -> bool:
    return {"accelerate", "left", "right"} <= game.actions.keys()
