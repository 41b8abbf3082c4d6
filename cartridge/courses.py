"""The five courses. They are an exam, so changing one makes earlier results incomparable."""

from dataclasses import dataclass
from typing import Literal

Scenery = Literal["fields", "strata", "city", "ice", "dunes"]
Corners = tuple[tuple[int, int, int], ...]


@dataclass(frozen=True)
class Course:
    name: str
    corners: Corners
    """(x, y, radius) in pixels of the 1024x1024 map, in driving order. The start line is halfway
    from the last corner to the first."""
    scenery: Scenery
    sky: tuple[str, str]
    """Colours at the top of the screen and at the horizon."""
    skyline: tuple[str, str]
    """Far and near."""
    ground: tuple[str, str, str]
    road: str
    rail: tuple[str, str]
    wind: tuple[int, int] = (0, 0)
    """Drift a frame, in the unit of speed."""


# fmt: off
COURSES = (
    Course(
        "meadow",
        ((110, 90, 190), (930, 90, 190), (930, 520, 300), (700, 640, 170), (560, 930, 170),
         (110, 930, 190)),
        "fields", sky=("#2860d8", "#c0e8f8"), skyline=("#6890b8", "#287840"),
        ground=("#287830", "#389040", "#185820"), road="#686878", rail=("#f8f8f8", "#f8c830"),
    ),
    Course(
        "canyon",
        ((930, 90, 130), (600, 90, 120), (470, 380, 110), (250, 250, 100), (80, 400, 110),
         (80, 920, 130), (400, 920, 130), (560, 700, 130), (720, 920, 130), (930, 920, 110)),
        "strata", sky=("#582878", "#f8a858"), skyline=("#b05840", "#682818"),
        ground=("#803018", "#a04820", "#581808"), road="#787068", rail=("#f8f0d0", "#f8a050"),
    ),
    Course(
        "metro",
        ((100, 120, 150), (900, 120, 60), (900, 240, 60), (400, 240, 60), (400, 360, 60),
         (860, 360, 130), (860, 720, 130), (100, 720, 150)),
        "city", sky=("#000018", "#582888"), skyline=("#302060", "#101028"),
        ground=("#100828", "#382078", "#1880a0"), road="#585870", rail=("#b8f8f8", "#f878e0"),
    ),
    Course(
        "glacier",
        ((900, 930, 140), (900, 520, 130), (580, 440, 130), (640, 90, 120), (100, 90, 150),
         (100, 500, 150), (300, 680, 130), (180, 930, 90)),
        "ice", sky=("#083850", "#88e0d0"), skyline=("#d0e8f8", "#6098c8"),
        ground=("#184878", "#3878a8", "#103058"), road="#687880", rail=("#f8f8f8", "#88d8f8"),
    ),
    Course(
        "dunes",
        ((90, 920, 170), (930, 920, 160), (930, 480, 200), (620, 400, 170), (480, 90, 140),
         (90, 90, 170)),
        "dunes", sky=("#b06830", "#f8e0a0"), skyline=("#d8a860", "#986830"),
        ground=("#987038", "#b08848", "#705020"), road="#585050", rail=("#f8f8e0", "#f89878"),
        wind=(224, 0),
    ),
)
# fmt: on
