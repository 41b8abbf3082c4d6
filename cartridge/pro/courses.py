"""The seven courses. They are an exam, so changing one makes earlier results incomparable."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from cartridge.courses import Corners, Course


class Tile(IntEnum):
    """The numbers of the tiles that lie between the road's edges."""

    ROAD = 1
    START = 2
    PIT = 3
    DIRT = 4
    ICE = 5
    DASH = 6
    JUMP = 7
    MINE = 8
    CRATER = 9
    SIDE_MAGNET = 10
    DOWN_MAGNET = 11
    PUSH_LEFT = 12
    PUSH_RIGHT = 13
    GAP = 14
    FORBIDDEN = 15
    """Plain road to drive on. A car that lands on it is carried back."""
    BRANCH = 32
    """Plain road on the far side of a fork."""
    MARKING = 33


class Patch(NamedTuple):
    """The road inside a rectangle of the map, in pixels."""

    tile: Tile
    left: int
    top: int
    width: int = 8
    height: int = 8


@dataclass(frozen=True, kw_only=True)
class ProCourse(Course):
    """The straight from its last corner to its first runs towards +x, and holds the finish line."""

    line_x: int = 544
    """F-Zero finds the line in the middle of a block of 256 units, so it is 32 past a 64."""
    last_checkpoint_units: int = 0
    """How far past the line the last checkpoint lies. At 0 it changes a frame after the lap."""
    degrees_a_checkpoint: int = 30
    patches: tuple[Patch, ...] = ()
    branch: Corners = ()
    """The whole lap again, by the other side of a fork."""
    set_back_to: tuple[int, int] = (0, 0)
    """Near here is the checkpoint that a forbidden landing returns the car to."""


def _mines(*places: tuple[int, int]) -> tuple[Patch, ...]:
    return tuple(Patch(Tile.MINE, x, y) for x, y in places)


# fmt: off
COURSES = (
    ProCourse(
        "harbour",
        ((916, 100, 110), (916, 916, 80), (620, 916, 60), (620, 560, 64), (484, 560, 64),
         (484, 916, 50), (108, 916, 90), (108, 100, 130)),
        "city", sky=("#102858", "#f8b878"), skyline=("#586898", "#283050"),
        ground=("#182848", "#304878", "#58a0c0"), road="#707078", rail=("#e8e8f8", "#9098b8"),
        patches=(
            Patch(Tile.PIT, 280, 72, 200, 24),
            Patch(Tile.JUMP, 888, 400, 56, 8),
            Patch(Tile.DIRT, 80, 560, 16, 96), Patch(Tile.DIRT, 120, 400, 16, 96),
        ),
    ),
    ProCourse(
        "lagoon",
        ((924, 916, 130), (924, 520, 90), (510, 430, 60), (940, 100, 60), (300, 100, 140),
         (70, 300, 80), (400, 560, 70), (40, 916, 60)),
        "fields", sky=("#0878c8", "#d0f8f8"), skyline=("#78b8d8", "#208878"),
        ground=("#085888", "#1070a8", "#48b0d0"), road="#887868", rail=("#f8f8d8", "#c8a858"),
        last_checkpoint_units=24,
        patches=(
            Patch(Tile.PIT, 300, 920, 200, 24),
            Patch(Tile.ICE, 200, 60, 240, 140),
            Patch(Tile.DASH, 720, 88, 16, 24),
            *_mines((904, 720), (936, 656)),
        ),
    ),
    ProCourse(
        "mesa",
        ((916, 108, 110), (916, 420, 110), (400, 420, 56), (400, 540, 56), (900, 540, 120),
         (900, 916, 130), (600, 916, 120), (470, 760, 80), (340, 916, 100), (108, 916, 110),
         (108, 108, 130)),
        "strata", sky=("#883838", "#f8d088"), skyline=("#c87848", "#783818"),
        ground=("#a06830", "#b88040", "#704018"), road="#585060", rail=("#f8e8c8", "#d87838"),
        last_checkpoint_units=-24, degrees_a_checkpoint=45,
        patches=(
            Patch(Tile.PIT, 280, 80, 200, 24),
            Patch(Tile.DIRT, 640, 392, 120, 16), Patch(Tile.DIRT, 600, 552, 120, 16),
            Patch(Tile.PUSH_RIGHT, 80, 520, 56, 240),
            Patch(Tile.JUMP, 80, 440, 56, 8),
        ),
    ),
    ProCourse(
        "gale",
        ((940, 84, 150), (940, 940, 120), (680, 940, 100), (512, 480, 70), (344, 940, 100),
         (84, 940, 120), (84, 84, 150)),
        "dunes", sky=("#485828", "#e0e8a0"), skyline=("#a0a860", "#585828"),
        ground=("#485020", "#606830", "#303810"), road="#787070", rail=("#f8f8e0", "#b0b870"),
        last_checkpoint_units=64,
        patches=(
            Patch(Tile.PUSH_RIGHT, 600, 0, 424, 800), Patch(Tile.PUSH_LEFT, 0, 200, 200, 600),
            Patch(Tile.PIT, 300, 56, 200, 24),
            Patch(Tile.DASH, 928, 320, 24, 16), Patch(Tile.DASH, 72, 704, 24, 16),
        ),
    ),
    ProCourse(
        "junction",
        ((916, 100, 70), (916, 400, 70), (700, 400, 24), (700, 620, 70), (916, 620, 70),
         (916, 868, 70), (700, 868, 100), (600, 780, 100), (400, 780, 100), (300, 868, 100),
         (100, 868, 70), (100, 100, 70)),
        "ice", sky=("#180828", "#8858a8"), skyline=("#604880", "#302048"),
        ground=("#281838", "#403058", "#180828"), road="#686878", rail=("#e0c8f8", "#9870c8"),
        last_checkpoint_units=-64, degrees_a_checkpoint=45,
        branch=((916, 100, 70), (916, 400, 70), (700, 400, 24), (700, 620, 70), (916, 620, 70),
                (916, 868, 70), (700, 868, 90), (620, 972, 90), (380, 972, 90), (300, 868, 90),
                (100, 868, 70), (100, 100, 70)),
        patches=(
            Patch(Tile.PIT, 280, 72, 200, 24),
            *_mines((80, 640), (112, 560), (80, 480), (112, 400), (496, 952), (448, 984)),
        ),
    ),
    ProCourse(
        "tundra",
        ((924, 924, 130), (924, 92, 110), (620, 92, 100), (620, 700, 48), (524, 700, 48),
         (524, 200, 90), (100, 92, 110), (100, 924, 140)),
        "ice", sky=("#486888", "#e8f0f8"), skyline=("#f8f8f8", "#90b0c8"),
        ground=("#c0d0e0", "#d8e8f0", "#98b0c8"), road="#586070", rail=("#304868", "#7898b8"),
        last_checkpoint_units=8, set_back_to=(650, 120),
        patches=(
            Patch(Tile.PIT, 280, 928, 200, 24),
            Patch(Tile.JUMP, 896, 640, 56, 8),
            Patch(Tile.DOWN_MAGNET, 896, 560, 16, 64), Patch(Tile.DOWN_MAGNET, 936, 560, 16, 64),
            Patch(Tile.JUMP, 592, 360, 56, 8), Patch(Tile.FORBIDDEN, 496, 300, 56, 240),
            Patch(Tile.ICE, 60, 400, 80, 300), Patch(Tile.ICE, 800, 50, 160, 160),
        ),
    ),
    ProCourse(
        "foundry",
        ((924, 92, 90), (924, 924, 100), (640, 924, 70), (640, 700, 70), (440, 700, 70),
         (440, 924, 70), (92, 924, 90), (92, 620, 80), (300, 480, 70), (92, 340, 80),
         (92, 92, 90)),
        "city", sky=("#280808", "#c85028"), skyline=("#682818", "#300808"),
        ground=("#300c08", "#581810", "#d86018"), road="#706860", rail=("#f8d8a0", "#a86030"),
        last_checkpoint_units=40,
        patches=(
            Patch(Tile.PIT, 280, 64, 200, 24),
            Patch(Tile.JUMP, 896, 320, 56, 16), Patch(Tile.GAP, 880, 336, 88, 16),
            Patch(Tile.PUSH_LEFT, 896, 560, 56, 200), Patch(Tile.SIDE_MAGNET, 944, 560, 8, 200),
        ),
    ),
)
# fmt: on
