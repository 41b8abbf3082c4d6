"""A centre line from the path of a car that has been driven once round."""

import itertools
from collections.abc import Iterator
from itertools import pairwise

from actors.emulators.base import Emulator
from actors.games.racing.centre_line import CentreLine, position
from actors.games.racing.game_file import Press, Rules
from actors.games.racing.menus import Script, run_script

_WAYPOINT_STEPS = 4
"""Of top speed, between two waypoints."""
_DETOUR_WAYPOINTS = 16
"""A car that spins drives over old ground, which gets no waypoints as far back as this."""
_NEAR_SHARE = 0.1
"""Of the track's span. A lap that passes the grid further off than this is elsewhere."""


def in_steps(script: Script, frames_per_step: int) -> Iterator[list[Press]]:
    """The same holds, cut so that each list of them lasts one step."""
    frames = (press.buttons for press in script for _ in range(press.frames or 0))
    while step := list(itertools.islice(frames, frames_per_step)):
        yield [Press(buttons=held, frames=len(list(run))) for held, run in itertools.groupby(step)]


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


def recorded_line(
    emulator: Emulator, script: Script, grid: complex, rules: Rules
) -> CentreLine | None:
    """The emulator must stand at power-on."""
    steps = in_steps(script, rules.frames_per_step)
    points = first_lap([position(run_script(emulator, step)) for step in steps], grid, rules)
    return CentreLine.through(points) if points and len(points) > 2 else None
