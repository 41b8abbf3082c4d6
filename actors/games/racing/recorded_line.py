"""A centre line from the path of a car that has been driven once round."""

from itertools import batched, pairwise

from actors.emulators.base import Emulator
from actors.games.racing.centre_line import CentreLine, position
from actors.games.racing.game_file import Rules
from actors.games.racing.tapes import Tape, play_tape

_WAYPOINT_STEPS = 4
"""Of top speed, between two waypoints."""
_DETOUR_WAYPOINTS = 16
"""A car that spins drives over old ground, which gets no waypoints as far back as this."""
_NEAR_SHARE = 0.1
"""Of the track's span. A lap that passes the grid further off than this is elsewhere."""


def first_lap(path: list[complex], grid: complex, rules: Rules) -> list[complex] | None:
    """Waypoints from the grid until the car passes it again the same way. None if it never does."""
    spacing = _WAYPOINT_STEPS * rules.top_step_units
    on_grid = next((i for i, point in enumerate(path) if abs(point - grid) < spacing), len(path))
    points = [grid]
    for point in path[on_grid:]:
        nearest = min(abs(point - each) for each in points[-_DETOUR_WAYPOINTS:])
        if abs(point - points[-1]) >= spacing and nearest >= 0.75 * spacing:
            points.append(point)
    points += path[-1:]
    forward = (points[1] - grid).conjugate() if len(points) > 1 else 0
    near = spacing + _NEAR_SHARE * max(abs(point - grid) for point in points)
    for at, (before, after) in enumerate(pairwise(points)):
        crosses = ((before - grid) * forward).real < 0 <= ((after - grid) * forward).real
        if crosses and abs(after - grid) < near:
            # A waypoint just beside the grid would kink the line.
            return points[: at + (abs(before - grid) > spacing)]
    return None


def recorded_line(emulator: Emulator, tape: Tape, grid: complex, rules: Rules) -> CentreLine | None:
    """The emulator must stand at power-on."""
    steps = batched(tape, rules.frames_per_step)
    points = first_lap([position(play_tape(emulator, step)) for step in steps], grid, rules)
    return CentreLine.through(points) if points and len(points) > 2 else None
