"""What an agent reads in place of a picture: the car's state, and the road ahead from its seat."""

import numpy as np

from actors.emulators.base import Values
from actors.games.environment import Frame
from actors.games.racing.centre_line import degrees_right, position
from actors.games.racing.game_file import Game
from actors.games.racing.progress import Progress

_STEPS_AHEAD = (0, 2, 4, 7, 11, 16, 22, 30, 40)
"""Where the centre line is sampled, in steps at top speed."""
_NEAREST_SCALE_STEPS = 2
_DEGREES_OF_SLIP, _DEGREES_OF_TURN = 20, 5
_USUAL_GAUGES = {"boosts": 3, "boost_frames": 255, "airborne": 1}


def _gauges(game: Game) -> dict[str, int]:
    """Every game has the usual ones, as zeros if need be, so that weights carry over."""
    return _USUAL_GAUGES | {k: v for k, v in game.gauges.items() if k not in ("speed", "power")}


def mirror_signs(game: Game) -> list[int]:
    """What each input is multiplied by when left and right are swapped."""
    return [-1, -1, 1, 1, *[1] * len(_gauges(game)), *[1, -1] * len(_STEPS_AHEAD)]


class RamInputs:
    """For one episode. Call `read` once a step. Each input is about -1 to 1."""

    def __init__(self, game: Game, progress: Progress) -> None:
        self._rules, self._gauges, self._progress = game.rules, _gauges(game), progress
        self._nose = progress.nose

    def read(self, values: Values) -> Frame:
        rules, progress, nose = self._rules, self._progress, self._progress.nose
        inputs = [
            degrees_right(progress.path, nose) / _DEGREES_OF_SLIP,
            degrees_right(self._nose, nose) / _DEGREES_OF_TURN,
            4 * values["speed"] / rules.top_speed - 3,
            rules.power_share(values),
            *(min(1.0, values.get(name, 0) / full) for name, full in self._gauges.items()),
        ]
        self._nose, car, step = nose, position(values), rules.top_step_units
        for steps in _STEPS_AHEAD:
            # Dividing by its distance leaves mostly a point's bearing, which is what to steer by.
            seen = (progress.ahead(steps * step) - car) * nose.conjugate()
            seen *= 2 / ((steps + _NEAREST_SCALE_STEPS) * step)
            inputs += seen.real - 2 * steps / (steps + _NEAREST_SCALE_STEPS), seen.imag
        return np.array(inputs, np.float32)
