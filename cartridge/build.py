"""Builds racer.sfc."""

import numpy as np

from cartridge import art, ground, snes
from cartridge.courses import COURSES, Course
from cartridge.geometry import centre_line, tangents, turns

SHIPPED_ROM = snes.GAMES_FOLDER / "racer.sfc"
UNITS_PER_PIXEL = 2
CHECKPOINT_SPACING_PIXELS = 48
GRID_PIXELS_BEFORE_LINE = 24
CAMERA_HEIGHT_PIXELS = 58


def _course_record(course: Course) -> bytes:
    """The image of work RAM from $1200 that racer.s declares under 'The course'."""
    line = centre_line(course.corners)
    count = round(len(line) / CHECKPOINT_SPACING_PIXELS)
    # Segment i ends at checkpoint i, so the last checkpoint is the start line.
    at = np.arange(1, count + 1) * len(line) // count % len(line)
    points = line[at] * UNITS_PER_PIXEL
    grid = line[-GRID_PIXELS_BEFORE_LINE] * UNITS_PER_PIXEL
    return (
        snes.words(points.real, 0x200)
        + snes.words(points.imag, 0x200)
        + snes.words(np.rint(turns(tangents(line)[at]) * 256) * 256, 0x100)
        + snes.sky_palettes(course)
        + snes.palette(snes.rgb(ground.colours(course)))
        + snes.words([count - 1, grid.real, grid.imag, *course.wind])
        + snes.course_name(course)
    ).ljust(0x600, b"\0")


def build_rom() -> bytes:
    """Banks 8-12 hold one ground each."""
    assets = snes.shared_assets(art.car_sheet())
    assets["courses.bin"] = b"".join(map(_course_record, COURSES))
    view = snes.view_banks(CAMERA_HEIGHT_PIXELS, (course.scenery for course in COURSES))
    grounds = (ground.tile_map(each).tobytes() + ground.tiles(each).tobytes() for each in COURSES)
    return snes.assemble("racer.s", assets, b"".join([view, *grounds]))


if __name__ == "__main__":
    SHIPPED_ROM.write_bytes(build_rom())
