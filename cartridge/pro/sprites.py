"""What stands in front of the road: the car, messages, the rescue craft and the minimap."""

import numpy as np

from cartridge import art
from cartridge.art import Picture
from cartridge.pro.checkpoints import lines
from cartridge.pro.courses import ProCourse

# Indices into art.CAR_COLOURS.
_BLACK, _RED, _GREY, _BLUE, _WHITE, _ORANGE = 1, 2, 4, 5, 7, 8
_PIXELS_A_MAP_DOT = 16


def _message(*rows: str) -> Picture:
    """64x32, in letters of double height."""
    glyphs = art.font().reshape(-1, 8, 8)
    text = np.block([[glyphs[ord(received)] for received in f"{row:^8}"] for row in rows])
    picture: Picture = np.array([0, _WHITE, _BLACK])[text]
    return picture.repeat(2, axis=0)


def sheet() -> Picture:
    """128x96. Its rows hold the car; two messages; a third, the craft, the dot and the boost."""
    y, x = np.mgrid[:32, :32]
    hull = (x - 15.5) ** 2 + 9 * (y - 8) ** 2 < 250
    beam = (y > 12) & (abs(x - 15.5) < y / 3) & ((x + y) % 2 == 0)
    craft = np.select([hull & (y == 8), hull, beam], [_ORANGE, _GREY, _WHITE])
    dot = _RED * ((abs(x - 3.5) < 2) & (abs(y - 3.5) < 2))
    boost = (_BLUE + 1) * (abs(x - 11.5) + abs(y - 3.5) < 4.5)
    messages = np.hstack([_message("REVERSE", ""), _message("POWER", "DOWN")])
    return np.vstack(
        [art.car_sheet(), messages, np.hstack([_message("LAPS", "LEFT"), craft, dot + boost])]
    )


def minimap(course: ProCourse) -> Picture:
    """64x64, as a row of its four quarters."""
    picture = np.zeros((64, 64), np.int64)
    points = np.concatenate(lines(course)) / _PIXELS_A_MAP_DOT
    for shift, colour in ((1, _BLACK), (0, _WHITE)):
        picture[points.imag.astype(int) + shift, points.real.astype(int) + shift] = colour
    return np.hstack(np.vsplit(picture, 2))
