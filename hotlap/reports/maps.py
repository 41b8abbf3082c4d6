"""A race's map, as SVG. Names are left to the page, where they are plain text."""

import io

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from actors.games.racing.centre_line import CentreLine
from hotlap.reports.time_lost import PARTS, SECTORS, TimeLost
from hotlap_core.records import RaceMap

# These read on both a light and a dark page.
_GREY, _ROAD = "#8b95a7", "#8b95a750"
_GAIN_TO_LOSS = LinearSegmentedColormap.from_list("", ["#2563eb", "#aab2c0", "#dc2626"])
_POINTS_A_PART = 6
# A racer spends nearly all its time near the top speed, and that is where lines differ.
_SLOWEST_SHARE = 0.6


def _svg(figure: Figure) -> Markup:
    drawing = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        no_credits = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(drawing, format="svg", metadata=no_credits, transparent=True)
    return Markup(drawing.getvalue()[drawing.getvalue().index("<svg") :])


def crashes(line: RaceMap) -> list[tuple[int, int]]:
    """Where each spell of falling power began."""
    falling = np.diff([power for *_, power in line.trail], prepend=line.trail[0][3]) < 0
    return [line.trail[at][:2] for at in np.flatnonzero(falling & ~np.roll(falling, 1))]


def _paint_road(axes: Axes, line: RaceMap, lost: TimeLost) -> LineCollection:
    """Colours each part of the road by its time, and numbers the sectors."""
    centre = CentreLine([complex(*point) for point in line.centre[1:]])
    shares = (np.arange(PARTS)[:, None] + np.linspace(0, 1, _POINTS_A_PART)) / PARTS
    points = np.vectorize(centre.point)(shares * centre.length)
    road = LineCollection(
        list(np.stack([points.real, points.imag], axis=2)), lw=12, gid="time-lost"
    )
    # One crash must not wash out every other colour.
    most = max(1.0, float(np.nanpercentile(abs(lost.a_lap), 95)))
    road.set(array=np.ma.masked_invalid(lost.a_lap), cmap=_GAIN_TO_LOSS, clim=(-most, most))
    axes.add_collection(road)
    ring = {"boxstyle": "circle,pad=0.2", "fc": "white", "ec": "black", "lw": 0.6}
    for number, point in enumerate(points[:: PARTS // SECTORS, 0], 1):
        axes.text(point.real, point.imag, str(number), size=8, ha="center", va="center", bbox=ring)
    return road


def track_map(line: RaceMap, lost: TimeLost | None) -> Markup:
    """With no time to compare, the driven line is coloured by its speed."""
    figure = Figure(figsize=(4, 3.6))
    axes = figure.add_axes((0, 0, 0.83, 1))
    axes.set_axis_off()
    axes.set_aspect("equal", "datalim")
    axes.invert_yaxis()
    for road in filter(None, (line.centre, line.branch)):
        axes.plot(*np.transpose(road), color=_ROAD, lw=16, solid_capstyle="round", zorder=0)
    trail, scale = np.array(line.trail, float), figure.add_axes((0.85, 0.25, 0.025, 0.5))
    if lost:
        figure.colorbar(_paint_road(axes, line, lost), scale, format="%+.1f", extend="both")
        axes.plot(*trail[:, :2].T, color="black", lw=0.4, zorder=2.5)
    else:
        driven = LineCollection(list(np.stack([trail[:-1, :2], trail[1:, :2]], axis=1)), lw=1.4)
        driven.set(array=trail[1:, 2] / line.top_speed, cmap="viridis_r", clim=(_SLOWEST_SHARE, 1))
        axes.add_collection(driven)
        axes.plot(*trail[0, :2], "s", color="white", mec="black", ms=6)
        figure.colorbar(driven, scale, format=PercentFormatter(1, 0), extend="min")
    if hits := crashes(line):
        marks = {"color": "#facc15", "mec": "black", "ms": 9, "zorder": 4}
        axes.plot(*np.transpose(hits), "X", gid="crashes", **marks)  # type: ignore[arg-type]
    axes.margins(0.08)
    scale.tick_params(colors=_GREY, labelsize=9)
    return _svg(figure)
