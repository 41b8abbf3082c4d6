"""The Mode 7 plane. As in racer, the tiles are also the collision data.

A tile's number gives its surface. Its pixels give the edge strip, and from WALL up they are solid.
"""

from enum import IntEnum

import numpy as np

from cartridge import ground
from cartridge.ground import CHEQUERED, DIRECTIONS, TILE_CENTRES, Bytes
from cartridge.pro.checkpoints import lines
from cartridge.pro.courses import ProCourse, Tile

HALF_WIDTH_PIXELS = 28
_STRIP_PIXELS, _WALL_PIXELS = 4, 3
_EDGE_OFFSETS = np.linspace(-4.0, 10.3, 12)
_MARKING_SPACING_PIXELS = 56


class Colour(IntEnum):
    ROAD = 32
    MARKING = 33
    BLACK = 34
    PIT = 35
    DIRT = 36
    ICE = 37
    JUMP = 38
    MINE = 39
    MAGNET = 40
    DASH = 41
    STRIP = 42
    STRIP_LIGHT = 43
    WALL = 44
    WALL_STUD = 45
    GROUND = 46


SURFACE_BITS = {
    # The low byte goes to $0D50, and the high byte to $C7.
    Tile.DIRT: 0x0080,
    Tile.JUMP: 0x0040,
    Tile.MINE: 0x0020,
    Tile.DASH: 0x0010,
    Tile.DOWN_MAGNET: 0x0008,
    Tile.SIDE_MAGNET: 0x0004,
    Tile.ICE: 0x8000,
    Tile.PUSH_LEFT: 0x4000,
    Tile.PUSH_RIGHT: 0x2000,
    Tile.PIT: 0x1000,
}


def colours(course: ProCourse) -> list[str]:
    """The palette from Colour.ROAD on."""
    surfaces = ["#c8c8c8", "#080808", "#e878c8", "#483018", "#a8e0f8", "#f8e020", "#f83020"]
    cycling = ["#f89800", "#30b848", "#c8f8b0"]
    return [course.road, *surfaces, "#8838c8", *cycling, *course.rail, *course.ground]


def tiles(course: ProCourse) -> Bytes:
    result = np.full((256, 8, 8), Colour.GROUND, np.uint8)
    y, x = np.mgrid[:8, :8]
    radius, speckled = np.abs(ground.turned_pixels(0)), (x * 3 + y * 5) % 7 < 2
    result[list(Tile)] = Colour.ROAD
    for tile, (pattern, ink, paper) in {
        Tile.START: (CHEQUERED, Colour.MARKING, Colour.BLACK),
        Tile.MARKING: (radius < 1.6, Colour.MARKING, Colour.ROAD),
        Tile.PIT: (x % 4 == y % 4, Colour.MARKING, Colour.PIT),
        Tile.DIRT: (speckled, Colour.BLACK, Colour.DIRT),
        Tile.ICE: (speckled, Colour.MARKING, Colour.ICE),
        Tile.DASH: (CHEQUERED, Colour.DASH, Colour.JUMP),
        Tile.JUMP: ((x + y) % 8 < 6, Colour.JUMP, Colour.BLACK),
        Tile.MINE: (radius < 2.6, Colour.MINE, Colour.BLACK),
        Tile.CRATER: (radius < 3.6, Colour.DIRT, Colour.ROAD),
        Tile.SIDE_MAGNET: (CHEQUERED, Colour.MAGNET, Colour.BLACK),
        Tile.DOWN_MAGNET: (CHEQUERED, Colour.MAGNET, Colour.MARKING),
        Tile.GAP: (speckled, Colour.GROUND, Colour.BLACK),
    }.items():
        result[tile] = np.where(pattern, ink, paper)
    result[ground.SCENERY_TILES :][:16] = ground.scenery_tiles(course.scenery, Colour.GROUND)
    for direction in range(DIRECTIONS):
        for i, offset in enumerate(_EDGE_OFFSETS):
            outside = offset - ground.turned_pixels(direction).real
            result[ground.EDGE_TILES + i * DIRECTIONS + direction] = np.select(
                [outside < 0, outside < _STRIP_PIXELS, outside < _STRIP_PIXELS + _WALL_PIXELS],
                [Colour.ROAD, Colour.STRIP + CHEQUERED, Colour.WALL + CHEQUERED],
                Colour.GROUND,
            )
    return result


def tile_map(course: ProCourse) -> Bytes:
    main, branch = lines(course)
    to_main = to_branch = main[ground.nearest_points(main)] - TILE_CENTRES
    if course.branch:
        to_branch = branch[ground.nearest_points(branch)] - TILE_CENTRES
    nearer_branch = (abs(to_main) - abs(to_branch)).round(6)
    to_road = np.where(nearer_branch > 0, to_branch, to_main)
    road = np.where(nearer_branch > 8, Tile.BRANCH, Tile.ROAD)
    result = ground.lay_road(to_road, HALF_WIDTH_PIXELS, road, _EDGE_OFFSETS)
    for point in main[::_MARKING_SPACING_PIXELS]:
        result[int(point.imag) // 8, int(point.real) // 8] = Tile.MARKING
    paved = abs(to_road).round(6) <= HALF_WIDTH_PIXELS - 3.5
    finish_line = (Tile.START, course.line_x, course.corners[0][1] - 28, 8, 56)
    for tile, left, top, width, height in (*course.patches, finish_line):
        area = np.s_[top // 8 : (top + height) // 8, left // 8 : (left + width) // 8]
        result[area][paved[area] | (tile == Tile.GAP)] = tile
    return result
