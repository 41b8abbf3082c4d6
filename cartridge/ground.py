"""The Mode 7 plane: a 128x128 map over 256 tiles of 8x8 pixels.

The tiles are also the collision data. A pixel of colour RAIL or above is solid, and the low four
bits of an edge tile's number point back to the road.
"""

import math

import numpy as np
from numpy.typing import NDArray

from cartridge.courses import Course, Scenery
from cartridge.geometry import HALF_WIDTH_PIXELS, centre_line, tangents, turns

ROAD, MARKING, CHEQUER, RAIL, RAIL_STUD, GROUND = range(32, 38)
# Tile 0 is bare ground, which the hardware also repeats outside the map.
ROAD_TILE, START_TILE, SCENERY_TILES, ARROW_TILES, EDGE_TILES = 1, 2, 16, 48, 64
DIRECTIONS = 16
RAIL_PIXELS = 6
# How far outside the road the centre of an edge tile can lie.
EDGE_OFFSETS = np.linspace(-4.0, 9.75, 12)

Bytes = NDArray[np.uint8]


def colours(course: Course) -> list[str]:
    """The palette from ROAD on."""
    return [course.road, "#c8c8c8", "#202020", *course.rail, *course.ground]


def _scenery(kind: Scenery) -> NDArray[np.int64]:
    """A repeating 32x32 patch in the three ground colours."""
    y, x = np.mgrid[:32, :32]
    ripple = abs(x - 16) // 2
    light, dark = {
        "fields": ((x // 16 + y // 16) % 2 == 0, (x % 16 == 7) & (y % 8 < 2)),
        "strata": ((y + x // 8 * 2) % 8 < 3, (x + y // 8 * 8) % 16 == 0),
        "city": ((x % 16 == 0) | (y % 16 == 0), (abs(x - 8) < 2) & (abs(y - 24) < 2)),
        "ice": (abs(x - 16) + abs(y - 16) < 11, (x + y) % 32 == 0),
        "dunes": ((y + ripple) % 16 < 6, (y + ripple) % 16 == 6),
    }[kind]
    return np.where(dark, GROUND + 2, np.where(light, GROUND + 1, GROUND))


def tiles(course: Course) -> Bytes:
    result = np.full((256, 8, 8), GROUND, np.uint8)
    y, x = np.mgrid[:8, :8]
    chequer = (x // 4 + y // 4) % 2 == 0
    result[ROAD_TILE] = ROAD
    result[START_TILE] = np.where(chequer, MARKING, CHEQUER)
    patch = _scenery(course.scenery).reshape(4, 8, 4, 8).swapaxes(1, 2)
    result[SCENERY_TILES : SCENERY_TILES + 16] = patch.reshape(16, 8, 8)
    for direction in range(DIRECTIONS):
        # Turned so that the real axis points along the direction.
        pixel = (x - 3.5 + 1j * (y - 3.5)) * 1j * np.exp(-1j * math.tau * direction / DIRECTIONS)
        along, across = pixel.real.round(6), abs(pixel.imag.round(6))
        arrow = (abs(along + across - 2) < 1.6) & (across < 3.6)
        result[ARROW_TILES + direction] = np.where(arrow, MARKING, ROAD)
        for i, offset in enumerate(EDGE_OFFSETS):
            outside = offset - along
            result[EDGE_TILES + i * DIRECTIONS + direction] = np.select(
                [outside < 0, outside < RAIL_PIXELS],
                [ROAD, np.where(chequer, RAIL, RAIL_STUD)],
                GROUND,
            )
    return result


def tile_map(course: Course) -> Bytes:
    line = centre_line(course)
    forward = tangents(line)
    row, column = np.mgrid[:128, :128]
    centres = column * 8 + 4 + 1j * (row * 8 + 4)
    nearest = np.array([abs(each[:, None] - line).round(6).argmin(axis=1) for each in centres])
    to_road = line[nearest] - centres
    outside = abs(to_road).round(6) - HALF_WIDTH_PIXELS
    offset = abs(outside[..., None] - EDGE_OFFSETS).argmin(axis=-1)
    edge = EDGE_TILES + offset * DIRECTIONS + np.rint(turns(to_road) * DIRECTIONS) % DIRECTIONS
    road = np.where(nearest < 16, START_TILE, ROAD_TILE)
    scenery = SCENERY_TILES + row % 4 * 4 + column % 4
    zones = [outside < -4.6, outside < 10.4]
    result: Bytes = np.select(zones, [road, edge], scenery).astype(np.uint8)
    for point, angle in zip(line[48:-16:32], turns(forward)[48:-16:32], strict=True):
        arrow = ARROW_TILES + round(angle * DIRECTIONS) % DIRECTIONS
        result[int(point.imag) // 8, int(point.real) // 8] = arrow
    return result
