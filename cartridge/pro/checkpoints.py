"""A course's two lines, and its checkpoints as F-Zero keeps them: few, and unevenly spaced."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cartridge.courses import Corners
from cartridge.geometry import Line, centre_line, tangents, turns
from cartridge.pro.courses import ProCourse

UNITS_PER_PIXEL = 4
ON_FORK = 0x20
_LEAST_SPACING_PIXELS, _MOST_SPACING_PIXELS = 19, 150
_COMPASS_POINTS = 8


class Checkpoints(NamedTuple):
    """The main line's, in order, and after them the branch's."""

    points: Line
    directions: NDArray[np.float64]
    """Of the segment that ends at each, in turns."""
    flags: NDArray[np.int64]
    """The compass point that its gate faces, plus ON_FORK if the branch has its own."""
    on_main_line: int


def _from_finish_line(corners: Corners, line_x: int) -> Line:
    line = centre_line(corners)
    return np.roll(line, -int(abs(line - complex(line_x, corners[0][1])).argmin()))


def lines(course: ProCourse) -> tuple[Line, Line]:
    """The main line and the branch, point for point. They are equal away from a fork."""
    main = _from_finish_line(course.corners, course.line_x)
    if not course.branch:
        return main, main
    whole = _from_finish_line(course.branch, course.line_x)

    def apart(line: Line, other: Line) -> slice:
        [far] = np.nonzero(abs(line[:, None] - other).min(axis=1) > 2)
        return slice(far[0], far[-1] + 1)

    branch, fork, detour = main.copy(), apart(main, whole), whole[apart(whole, main)]
    branch[fork] = detour[np.linspace(0, len(detour) - 1, len(main[fork])).astype(int)]
    return main, branch


def _places(course: ProCourse, main: Line, branch: Line) -> list[int]:
    """One wherever either line has turned far enough, or run straight for long enough."""
    ahead = np.array([tangents(main), np.roll(branch, -4) - np.roll(branch, 4)])
    places = [0]
    for at in range(len(main) - 2 * _LEAST_SPACING_PIXELS):
        turned = abs(np.angle(ahead[:, at] / ahead[:, places[-1]], deg=True)).max().round(3)
        # A bend that begins after a long straight gets one at once, or the chord would cut it.
        due = turned * (at - places[-1]) >= 30 * course.degrees_a_checkpoint
        due |= turned >= course.degrees_a_checkpoint or at - places[-1] >= _MOST_SPACING_PIXELS
        if due and at - places[-1] >= _LEAST_SPACING_PIXELS:
            places.append(at)
    return [*places[1:], 0]


def checkpoints(course: ProCourse) -> Checkpoints:
    main, branch = lines(course)
    places = _places(course, main, branch)
    forked = main[places] != branch[places]
    tables = []
    for line, kept in ((main, slice(None)), (branch, forked)):
        points = np.rint(line[places] * UNITS_PER_PIXEL)
        points[-1] = course.line_x * UNITS_PER_PIXEL + 1j * points[-1].imag
        points[-1] += course.last_checkpoint_units
        facing = turns((np.roll(line, -4) - np.roll(line, 4))[places]).round(6)
        gates = np.rint(facing * _COMPASS_POINTS).astype(int) % _COMPASS_POINTS
        directions = turns(points - np.roll(points, 1)).round(6)
        tables.append((points[kept], directions[kept], (gates + ON_FORK * forked)[kept]))
    points, directions, flags = map(np.concatenate, zip(*tables, strict=True))
    return Checkpoints(points, directions, flags, len(places))
