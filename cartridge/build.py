"""Encodes the courses and the art for the SNES, and assembles racer.s around them."""

import math
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cartridge import art, ground
from cartridge.courses import COURSES, Course
from cartridge.geometry import centre_line, tangents, turns

SOURCE = Path(__file__).parent
SHIPPED_ROM = SOURCE.parent / "actors" / "games" / "racer.sfc"
BANK_BYTES = 0x8000
UNITS_PER_PIXEL = 2
CHECKPOINT_SPACING_PIXELS = 48
GRID_PIXELS_BEFORE_LINE = 24
HEADINGS = 192
# The camera: where parallel lines would meet, where the car stands, and its height in map pixels.
VANISHING_ROW, CAMERA_HEIGHT = 34, 58


def _words(values: ArrayLike, size_bytes: int = 0) -> bytes:
    return np.rint(values).astype(np.int64).astype("<u2").tobytes().ljust(size_bytes, b"\0")


def _rgb(colours: Iterable[str]) -> NDArray[np.int64]:
    return np.array([list(bytes.fromhex(colour[1:])) for colour in colours])


def _palette(rgb: NDArray[np.int64]) -> bytes:
    """Sixteen 15-bit colours."""
    return _words((rgb >> 3) @ [1, 1 << 5, 1 << 10], 32)


def _planar(picture: art.Picture, depth_bits: int) -> bytes:
    """8x8 tiles, each stored as pairs of bit planes interleaved by row."""
    tiles = picture.reshape(-1, 8, picture.shape[1] // 8, 8).swapaxes(1, 2).reshape(-1, 1, 8, 1, 8)
    planes = tiles >> np.arange(depth_bits).reshape(-1, 1, 2, 1) & 1
    return np.packbits(planes.astype(np.uint8), axis=-1).tobytes()


def _perspective() -> bytes:
    """One HDMA table for each heading, holding (cos, -sin) x scale for each row of ground."""
    scale = 256 * CAMERA_HEIGHT / (np.arange(art.HORIZON_ROW, 224) - VANISHING_ROW)
    tables = []
    for angle in np.arange(HEADINGS) * math.tau / HEADINGS:
        rows = np.outer(scale, [math.cos(angle), -math.sin(angle)]).round(6)
        # An HDMA entry covers at most 127 rows.
        halves = (bytes([0x80 | len(half)]) + _words(half) for half in np.split(rows, 2))
        tables.append(b"".join([bytes([art.HORIZON_ROW, 0, 0, 0, 0]), *halves]).ljust(1024, b"\0"))
    return b"".join(tables)


def _shared_vram() -> bytes:
    """Video memory from word $4000: the car, the font, the sky's map and the text's map."""
    return (
        _planar(art.car_sheet(), 4).ljust(0x2000, b"\0")
        + _planar(art.font(), 2).ljust(0x800, b"\0")
        + _words(np.arange(192) | 0x0400, 0x800)  # palette 1
        + _words(np.full(192, 0x2000))  # in front of the sky
    )


def _course_record(course: Course) -> bytes:
    """The image of work RAM from $1200 that racer.s declares under 'The course'."""
    line = centre_line(course)
    count = round(len(line) / CHECKPOINT_SPACING_PIXELS)
    # Segment i ends at checkpoint i, so the last checkpoint is the start line.
    at = np.arange(1, count + 1) * len(line) // count % len(line)
    points = line[at] * UNITS_PER_PIXEL
    grid = line[-GRID_PIXELS_BEFORE_LINE] * UNITS_PER_PIXEL
    top, bottom = _rgb(course.sky)
    gradient = top + np.outer(range(art.SKY_SHADES), bottom - top) // (art.SKY_SHADES - 1)
    return (
        _words(points.real, 0x200)
        + _words(points.imag, 0x200)
        + _words(np.rint(turns(tangents(line)[at]) * 256) * 256, 0x100)
        + _palette(_rgb(art.FONT_COLOURS))
        + _palette(np.vstack([top, gradient, _rgb([*course.skyline, "#f8e878"])]))
        + _palette(_rgb(ground.colours(course)))
        + _words([count - 1, grid.real, grid.imag, *course.wind])
        + f"< {course.name.upper():^10} >".encode()
    ).ljust(0x600, b"\0")


def _assets() -> dict[str, bytes]:
    car = _rgb(art.CAR_COLOURS)
    sine = np.rint(127 * np.sin(np.arange(256) * math.tau / 256))
    return {
        "sine": sine.astype(np.int8).tobytes(),
        "car_palettes": _palette(car) + _palette((car + 255) // 2),
        "shared_vram": _shared_vram(),
        "courses": b"".join(map(_course_record, COURSES)),
    }


def _data_banks() -> bytes:
    """Banks 1-6 hold the perspective, 7 the skies, and 8-12 one ground each."""
    skies = b"".join(_planar(art.sky(course.scenery), 4) for course in COURSES)
    grounds = (ground.tile_map(each).tobytes() + ground.tiles(each).tobytes() for each in COURSES)
    return b"".join([_perspective(), skies.ljust(BANK_BYTES, b"\0"), *grounds])


def build_rom() -> bytes:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for asset, data in _assets().items():
            (folder / f"{asset}.bin").write_bytes(data)
        for command in (
            ["ca65", "--bin-include-dir", name, "-o", "racer.o", str(SOURCE / "racer.s")],
            ["ld65", "--config", str(SOURCE / "racer.cfg"), "-o", "bank0", "racer.o"],
        ):
            subprocess.run(command, cwd=folder, check=True, timeout=60)
        code = (folder / "bank0").read_bytes()
    rom = bytearray((code + _data_banks()).ljust(16 * BANK_BYTES, b"\0"))
    checksum = sum(rom) & 0xFFFF
    rom[0x7FDC:0x7FE0] = _words([checksum ^ 0xFFFF, checksum])
    return bytes(rom)


if __name__ == "__main__":
    SHIPPED_ROM.write_bytes(build_rom())
