"""Encodes pictures and tables in the console's formats, and assembles a ROM around them."""

import math
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cartridge import art
from cartridge.courses import Course, Scenery

SOURCE = Path(__file__).parent
GAMES_FOLDER = SOURCE.parent / "actors" / "games"
BANK_BYTES = 0x8000
_HEADINGS = 192
_VANISHING_ROW = 34
"""Where parallel lines would meet."""


def words(values: ArrayLike, size_bytes: int = 0) -> bytes:
    whole: NDArray[np.int64] = np.rint(np.asarray(values)).astype(np.int64)
    return whole.astype("<u2").tobytes().ljust(size_bytes, b"\0")


def rgb(colours: Iterable[str]) -> NDArray[np.int64]:
    return np.array([list(bytes.fromhex(colour[1:])) for colour in colours])


def palette(colours: NDArray[np.int64], count: int = 16) -> bytes:
    return words((colours >> 3) @ [1, 1 << 5, 1 << 10], 2 * count)


def planar(picture: art.Picture, depth_bits: int) -> bytes:
    """8x8 tiles, each stored as pairs of bit planes interleaved by row."""
    tiles = picture.reshape(-1, 8, picture.shape[1] // 8, 8).swapaxes(1, 2).reshape(-1, 1, 8, 1, 8)
    planes = tiles >> np.arange(depth_bits).reshape(-1, 1, 2, 1) & 1
    return np.packbits(planes.astype(np.uint8), axis=-1).tobytes()


def sky_palettes(course: Course) -> bytes:
    """The font's sixteen colours, and then the sky's."""
    top, bottom = rgb(course.sky)
    gradient = top + np.outer(range(art.SKY_SHADES), bottom - top) // (art.SKY_SHADES - 1)
    sky = np.vstack([top, gradient, rgb([*course.skyline, "#f8e878"])])
    return palette(rgb(art.FONT_COLOURS)) + palette(sky)


def course_name(course: Course) -> bytes:
    return f"< {course.name.upper():^10} >".encode()


def view_banks(camera_height_pixels: int, skies: Iterable[Scenery]) -> bytes:
    """Banks 1-6 hold an HDMA table for each heading, and bank 7 the skies.

    A table has (cos, -sin) x scale for each row of ground.
    """
    scale = 256 * camera_height_pixels / (np.arange(art.HORIZON_ROW, 224) - _VANISHING_ROW)
    tables = []
    for angle in np.arange(_HEADINGS) * math.tau / _HEADINGS:
        rows = np.outer(scale, [math.cos(angle), -math.sin(angle)]).round(6)
        # An HDMA entry covers at most 127 rows.
        halves = (bytes([0x80 | len(half)]) + words(half) for half in np.split(rows, 2))
        tables.append(b"".join([bytes([art.HORIZON_ROW, 0, 0, 0, 0]), *halves]).ljust(1024, b"\0"))
    pictures = b"".join(planar(art.sky(kind), 4) for kind in skies)
    return b"".join(tables) + pictures.ljust(BANK_BYTES, b"\0")


def shared_assets(sprites: art.Picture) -> dict[str, bytes]:
    car = rgb(art.CAR_COLOURS)
    sine = np.rint(127 * np.sin(np.arange(256) * math.tau / 256))
    # Video memory from word $4000: the sprites, the font, the sky's map and the text's map.
    video_memory = (
        planar(sprites, 4).ljust(0x2000, b"\0")
        + planar(art.font(), 2).ljust(0x800, b"\0")
        + words(np.arange(192) | 0x0400, 0x800)  # palette 1
        + words(np.full(192, 0x2000))  # in front of the sky
    )
    return {
        "sine.bin": sine.astype(np.int8).tobytes(),
        "car_palettes.bin": palette(car) + palette((car + 255) // 2),
        "shared_vram.bin": video_memory,
    }


def assemble(program: str, assets: Mapping[str, bytes], data_banks: bytes) -> bytes:
    """The program becomes bank 0, and can include the assets by their names."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for asset, data in assets.items():
            (folder / asset).write_bytes(data)
        paths = ["--bin-include-dir", name, "--include-dir", name, "--include-dir", str(SOURCE)]
        for command in (
            ["ca65", *paths, "-o", "code.o", str(SOURCE / program)],
            ["ld65", "--config", str(SOURCE / "shared" / "bank0.cfg"), "-o", "bank0", "code.o"],
        ):
            subprocess.run(command, cwd=folder, check=True, timeout=60)
        code = (folder / "bank0").read_bytes()
    rom = bytearray((code + data_banks).ljust(16 * BANK_BYTES, b"\0"))
    checksum = sum(rom) & 0xFFFF
    rom[0x7FDC:0x7FE0] = words([checksum ^ 0xFFFF, checksum])
    return bytes(rom)
