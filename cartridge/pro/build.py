"""Builds racer-pro.sfc."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cartridge import snes
from cartridge.courses import Scenery
from cartridge.ground import EDGE_TILES
from cartridge.pro import ground, sprites
from cartridge.pro.checkpoints import ON_FORK, UNITS_PER_PIXEL, checkpoints
from cartridge.pro.courses import COURSES, ProCourse, Tile

SHIPPED_ROM = snes.GAMES_FOLDER / "racer-pro.sfc"
_CAMERA_HEIGHT_PIXELS = 38
_GRID_UNITS_BEFORE_LINE = 160
_SKIES: tuple[Scenery, ...] = ("city", "fields", "strata", "dunes", "ice")
"""The courses take them in turn."""


def _course_record(course: ProCourse) -> bytes:
    """The image of work RAM from $1200 that pro.s declares under 'The course', then the minimap."""
    points, directions, flags, count = checkpoints(course)
    origin, forked = points[count - 1], np.flatnonzero(flags[:count] & ON_FORK)
    line_x, line_y = course.line_x * UNITS_PER_PIXEL, course.corners[0][1] * UNITS_PER_PIXEL
    set_back = abs(points[:count] - complex(*course.set_back_to) * UNITS_PER_PIXEL).argmin()
    facts = [count - 1, line_x - _GRID_UNITS_BEFORE_LINE, line_y]
    facts += [line_x // 256 + 256 * ((line_y - 128) // 256), int(set_back)]
    facts += [1, int(forked[0]), count] if len(forked) else [0, 0, 0]
    return (
        snes.words(points.real, 0x1FE)
        + snes.words([origin.imag, *points.imag], 0x202)  # from entry -1
        + bytes((np.rint(directions * 0xC0).astype(int) % 0xC0).tolist()).ljust(0x100, b"\0")
        + bytes(flags.tolist()).ljust(0x100, b"\0")
        + snes.words(directions * 0x10000, 0x200)
        + snes.sky_palettes(course)
        + snes.palette(snes.rgb(ground.colours(course)), 32)
        + snes.words(facts)
        + snes.course_name(course)
    ).ljust(0xA00, b"\0") + snes.planar(sprites.minimap(course), 4)


@functools.cache
def _ground_bank(course: ProCourse) -> bytes:
    return ground.tile_map(course).tobytes() + ground.tiles(course).tobytes()


def build_rom(courses: Sequence[ProCourse] = COURSES) -> bytes:
    """Banks 8-14 hold one ground each, and bank 15 the courses' records."""
    constants = {f"TILE_{each.name}": each for each in Tile} | {"EDGE_TILES": EDGE_TILES}
    constants |= {f"COLOUR_{each.name}": each for each in ground.Colour} | {"ON_FORK": ON_FORK}
    surfaces = np.zeros(EDGE_TILES)
    surfaces[list(ground.SURFACE_BITS)] = list(ground.SURFACE_BITS.values())
    assets = snes.shared_assets(sprites.sheet()) | {
        "constants.s": "".join(f"{name} = {value}\n" for name, value in constants.items()).encode(),
        "surfaces.bin": snes.words(surfaces),
    }
    # A ground is slow to lay, and does not depend on where the checkpoints are.
    grounds = (_ground_bank(replace(each, last_checkpoint_units=0)) for each in courses)
    view = snes.view_banks(_CAMERA_HEIGHT_PIXELS, _SKIES)
    banks = b"".join([view, *grounds, *map(_course_record, courses)])
    return snes.assemble("pro/pro.s", assets, banks)


if __name__ == "__main__":
    SHIPPED_ROM.write_bytes(build_rom())
