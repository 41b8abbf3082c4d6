"""A course's centre line: straights joined by arcs. Angles are in turns: 0 is up, 1/4 right."""

import math

import numpy as np
from numpy.typing import NDArray

from cartridge.courses import Corners

HALF_WIDTH_PIXELS = 40

Line = NDArray[np.complex128]


def turns(direction: Line) -> NDArray[np.float64]:
    return (np.angle(direction) / math.tau + 0.25) % 1


def centre_line(rounded_corners: Corners) -> Line:
    """Points x + iy about a pixel apart, from the start line once round."""
    corners = [complex(x, y) for x, y, _ in rounded_corners]
    start = (corners[-1] + corners[0]) / 2
    path = [start]
    for i, (_, _, radius) in enumerate(rounded_corners):
        before, corner, after = corners[i - 1], corners[i], corners[(i + 1) % len(corners)]
        inward = (corner - before) / abs(corner - before)
        bend = float(np.angle((after - corner) / inward))
        entry = corner - inward * radius * math.tan(abs(bend) / 2)
        if ((entry - path[-1]) / inward).real < -1e-6:
            raise ValueError(f"The arc at {rounded_corners[i]} overlaps the one before")
        pivot = entry + inward * 1j * math.copysign(radius, bend)
        path.extend(pivot + (entry - pivot) * np.exp(1j * np.linspace(0, bend, 64)))
    points = np.array([*path, start])
    distance = np.concatenate([[0], np.cumsum(abs(np.diff(points)))])
    spaced = np.linspace(0, distance[-1], round(distance[-1]), endpoint=False)
    # Rounding keeps the last bits of a platform's sine and cosine out of the ROM.
    return np.asarray(np.interp(spaced, distance, points).round(6), dtype=np.complex128)


def tangents(line: Line) -> Line:
    return np.roll(line, -1) - np.roll(line, 1)
