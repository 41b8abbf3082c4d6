"""The sky, the car and the font, as arrays of palette indices."""

import numpy as np
from numpy.typing import NDArray

from cartridge.courses import Scenery

HORIZON_ROW = 48
SKY_SHADES = 12
FAR, NEAR, WINDOW = 13, 14, 15

Picture = NDArray[np.int64]

# The left half, seen from behind. Digits index CAR_COLOURS.
_CAR = """
..............11
............1155
...........15566
..........115566
..........145555
.11......1145555
1331....11334444
1321...113322222
1321..1133222277
1321.11332222277
1322113322222277
1322233211112277
1322222144441277
1332221489984122
1133321489984133
.113331448844133
..11111144441111
....111111111111
"""
CAR_COLOURS = ("#000000", "#101018", "#e83030", "#981828", "#485068", "#2878d8", "#b0e8f8",
               "#f8f8f8", "#f89820", "#f8f890")  # fmt: skip

# Five rows a glyph, each an octal digit of three pixels.
_GLYPHS = """
0 75557  1 26227  2 71747  3 71317  4 55711  5 74717  6 74757  7 71122  8 75757  9 75717
A 25755  B 65656  C 34443  D 65556  E 74647  F 74644  G 34553  H 55755  I 72227  J 11152
K 55655  L 44447  M 57755  N 75555  O 25552  P 65644  Q 25563  R 65655  S 34216  T 72222
U 55557  V 55552  W 55775  X 55255  Y 55222  Z 71247  / 11244  ' 22000  " 55000  < 12421
> 42124  - 00700
"""
FONT_COLOURS = ("#000000", "#f8f8f8", "#101018", "#f85878")


def sky(kind: Scenery) -> Picture:
    """A gradient behind two ranges of skyline. It wraps from side to side."""
    y, x = np.mgrid[:HORIZON_ROW, :256]
    dithered = y + (x + y) % 2 * 2
    picture: Picture = 1 + np.minimum(dithered * SKY_SHADES // HORIZON_ROW, SKY_SHADES - 1)
    for colour, height, shift in ((FAR, 20, 0), (NEAR, 11, 90)):
        at = (x + shift) % 256
        peaks = abs(at % 128 - 64) / 128 + abs(at % 64 - 24) / 110 + abs(at % 16 - 8) / 60
        waves = (0.55 + 0.25 * np.sin(at * np.pi / 64) + 0.15 * np.sin(at * np.pi / 25.6)).round(6)
        profile = {
            "fields": waves,
            "strata": np.floor(waves * 4) / 3,
            "city": (at // 8 * 37 % 11 + 3) / 11,
            "ice": peaks * 1.2,
            "dunes": 0.25 + abs(at % 64 - 32) / 64,
        }[kind]
        inside = HORIZON_ROW - y <= profile * height
        lit = (kind == "city") & (x % 4 == 1) & (y % 3 == 0) & ((x * 7 + y * 5) % 11 < 5)
        picture = np.where(inside, np.where(lit, WINDOW, colour), picture)
    return picture


def car_sheet() -> Picture:
    """Four 32x32 sprites in a row: level, banked left, banked right, wrecked."""
    half = np.array([[int(pixel) for pixel in row.replace(".", "0")] for row in _CAR.split()])
    level = np.pad(np.hstack([half, half[:, ::-1]]), ((7, 7), (0, 0)))
    left = np.stack([np.roll(level[:, x], (18 - x) // 5) for x in range(32)], axis=1)
    y, x = np.mgrid[:32, :32]
    wreck = np.where(level > 0, np.array([1, 4, 8, 1, 9])[(x // 2 * 3 + y // 2 * y) % 5], 0)
    return np.hstack([level, left, left[:, ::-1], wreck])


def font() -> Picture:
    """A column of 96 tiles in ASCII order. '#' is one cell of the power bar."""
    glyphs = np.zeros((96, 8, 8), np.int64)
    words = _GLYPHS.split()
    for character, rows in zip(words[::2], words[1::2], strict=True):
        ink = np.array([[int(row) >> bit & 1 for bit in (2, 2, 1, 1, 0, 0)] for row in rows])
        glyph = glyphs[ord(character)]
        glyph[2:7, 1:7] = ink * 2
        glyph[1:6, 0:6][ink > 0] = 1
    glyphs[ord("#"), 1:7] = 2
    glyphs[ord("#"), 1:6, :7] = 3
    return glyphs.reshape(-1, 8)
