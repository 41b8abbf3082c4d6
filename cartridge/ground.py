"""The Mode 7 plane: a 128x128 map over 256 tiles of 8x8 pixels.

The tiles are also the collision data. A pixel of colour RAIL or above is solid, and the low four
bits of an edge tile's number point back to the road.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cartridge.courses import Course, Scenery
from cartridge.geometry import HALF_WIDTH_PIXELS, Line, centre_line, tangents, turns

ROAD, MARKING, CHEQUER, RAIL, RAIL_STUD, GROUND = range(32, 38)
# Tile 0 is bare ground, which the hardware also repeats outside the map.
ROAD_TILE, START_TILE, SCENERY_TILES, ARROW_TILES, EDGE_TILES = 1, 2, 16, 48, 64
DIRECTIONS = 16
RAIL_PIXELS = 6
# How far outside the road the centre of an edge tile can lie.
EDGE_OFFSETS = np.linspace(-4.0, 9.75, 12)

_ROW, _COLUMN = np.mgrid[:128, :128]
TILE_CENTRES = _COLUMN * 8 + 4 + 1j * (_ROW * 8 + 4)
CHEQUERED = (_ROW[:8, :8] // 4 + _COLUMN[:8, :8] // 4) % 2 == 0

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float64]


def colours(course: Course) -> list[str]:
    """The palette from ROAD on."""
    return [course.road, "#c8c8c8", "#202020", *course.rail, *course.ground]


def scenery_tiles(kind: Scenery, first_colour: int) -> NDArray[np.int64]:
    """A repeating 32x32 patch in three colours, as sixteen tiles."""
    y, x = np.mgrid[:32, :32]
    ripple = abs(x - 16) // 2
    light, dark = {
        "fields": ((x // 16 + y // 16) % 2 == 0, (x % 16 == 7) & (y % 8 < 2)),
        "strata": ((y + x // 8 * 2) % 8 < 3, (x + y // 8 * 8) % 16 == 0),
        "city": ((x % 16 == 0) | (y % 16 == 0), (abs(x - 8) < 2) & (abs(y - 24) < 2)),
        "ice": (abs(x - 16) + abs(y - 16) < 11, (x + y) % 32 == 0),
        "dunes": ((y + ripple) % 16 < 6, (y + ripple) % 16 == 6),
    }[kind]
    patch = first_colour + np.where(dark, 2, light)
    return patch.reshape(4, 8, 4, 8).swapaxes(1, 2).reshape(16, 8, 8)


def turned_pixels(direction: int) -> Line:
    """A tile's pixels from its centre, with the real axis along one of the DIRECTIONS."""
    y, x = np.mgrid[:8, :8]
    pixels: Line = (x - 3.5 + 1j * (y - 3.5)) * 1j * np.exp(-1j * math.tau * direction / DIRECTIONS)
    return pixels.round(6)


def tiles(course: Course) -> Bytes:
    result = np.full((256, 8, 8), GROUND, np.uint8)
    result[ROAD_TILE] = ROAD
    result[START_TILE] = np.where(CHEQUERED, MARKING, CHEQUER)
    result[SCENERY_TILES : SCENERY_TILES + 16] = scenery_tiles(course.scenery, GROUND)
    for direction in range(DIRECTIONS):
        pixel = turned_pixels(direction)
        along, across = pixel.real, abs(pixel.imag)
        arrow = (abs(along + across - 2) < 1.6) & (across < 3.6)
        result[ARROW_TILES + direction] = np.where(arrow, MARKING, ROAD)
        for i, offset in enumerate(EDGE_OFFSETS):
            outside = offset - along
            result[EDGE_TILES + i * DIRECTIONS + direction] = np.select(
                [outside < 0, outside < RAIL_PIXELS],
                [ROAD, np.where(CHEQUERED, RAIL, RAIL_STUD)],
                GROUND,
            )
    return result


def nearest_points(line: Line) -> NDArray[np.intp]:
    """For each tile of the map, the index of the line's point that is nearest to it."""
    return np.array([abs(row[:, None] - line).round(6).argmin(axis=1) for row in TILE_CENTRES])


def lay_road(to_road: Line, half_width: int, road: ArrayLike, offsets: Floats) -> Bytes:
    """The map, from each tile's way to the centre line. `road` gives the tiles between edges."""
    outside: Floats = abs(to_road).round(6) - half_width
    offset = abs(outside[..., None] - offsets).argmin(axis=-1)
    edge = EDGE_TILES + offset * DIRECTIONS + np.rint(turns(to_road) * DIRECTIONS) % DIRECTIONS
    scenery = SCENERY_TILES + _ROW % 4 * 4 + _COLUMN % 4
    zones = [outside < offsets[0] - 0.6, outside < offsets[-1] + 0.65]
    result: Bytes = np.select(zones, [road, edge], scenery).astype(np.uint8)
    return result


def tile_map(course: Course) -> Bytes:
    line = centre_line(course.corners)
    nearest = nearest_points(line)
    road = np.where(nearest < 16, START_TILE, ROAD_TILE)
    result = lay_road(line[nearest] - TILE_CENTRES, HALF_WIDTH_PIXELS, road, EDGE_OFFSETS)
    for point, angle in zip(line[48:-16:32], turns(tangents(line))[48:-16:32], strict=True):
        arrow = ARROW_TILES + round(angle * DIRECTIONS) % DIRECTIONS
        result[int(point.imag) // 8, int(point.real) // 8] = arrow
    return result
