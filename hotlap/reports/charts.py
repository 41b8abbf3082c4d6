"""The report's drawings, as SVG. Names are left to the page, where they are plain text."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from hotlap.reports.history import Curve
from hotlap_core.records import RaceMap

COLOURS = (
    "#2563eb", "#ea580c", "#16a34a", "#c026d3", "#0891b2", "#ca8a04",
    "#dc2626", "#7c3aed", "#65a30d", "#db2777", "#78350f", "#0f172a",
)  # fmt: skip
_GREY, _ROAD = "#64748b", "#e2e8f0"
# A racer spends nearly all its time near the top speed, and that is where lines differ.
_SLOWEST_SHARE = 0.6


class Series(NamedTuple):
    curve: Curve
    colour: str
    dots: bool = False


def _svg(figure: Figure) -> Markup:
    drawing = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        no_credits = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(drawing, format="svg", metadata=no_credits, transparent=True)
    return Markup(drawing.getvalue()[drawing.getvalue().index("<svg") :])


def _style(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(_GREY)
    axes.tick_params(colors=_GREY, labelsize=9)
    axes.xaxis.set(major_locator=MaxNLocator(5), major_formatter=EngFormatter(sep=""))
    axes.yaxis.set_major_locator(MaxNLocator(4))
    axes.grid(color=_ROAD)


def chart(
    every: Sequence[Series], most_steps: int, share: bool = False, reference: float | None = None
) -> Markup | None:
    """Against the steps played. None if there is nothing to draw."""
    if not any(len(each.curve.steps) for each in every):
        return None
    figure = Figure(figsize=(4, 2.3))
    axes = figure.add_axes((0.17, 0.12, 0.79, 0.8))
    _style(axes)
    for curve, colour, dots in every:
        alone = len(curve.steps) == 1
        axes.plot(*curve, "o" if dots or alone else "-", color=colour, ms=4, lw=1.4, clip_on=False)
    if reference:
        axes.axhline(reference, color=_GREY, linestyle="--")
    if share:
        axes.set_ylim(-0.03, 1.03)
        axes.set_yticks([0, 0.5, 1])
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlim(0, max(1, most_steps, *(each.curve.steps.max(initial=0) for each in every)))
    return _svg(figure)


def crashes(line: RaceMap) -> list[tuple[int, int]]:
    """Where each spell of falling power began."""
    falling = np.diff([power for *_, power in line.trail], prepend=line.trail[0][3]) < 0
    return [line.trail[at][:2] for at in np.flatnonzero(falling & ~np.roll(falling, 1))]


def track_map(line: RaceMap) -> Markup:
    figure = Figure(figsize=(4, 3.6))
    axes = figure.add_axes((0, 0, 0.83, 1))
    axes.set_axis_off()
    axes.set_aspect("equal", "datalim")
    axes.invert_yaxis()
    for road in filter(None, (line.centre, line.branch)):
        axes.plot(*np.transpose(road), color=_ROAD, lw=18, solid_capstyle="round", zorder=0)
    trail = np.array(line.trail, float)
    driven = LineCollection(list(np.stack([trail[:-1, :2], trail[1:, :2]], axis=1)), lw=1.4)
    driven.set(array=trail[1:, 2] / line.top_speed, cmap="viridis_r", clim=(_SLOWEST_SHARE, 1))
    axes.add_collection(driven)
    axes.plot(*trail[0, :2], "s", color="white", mec="black", ms=6)
    if hits := crashes(line):
        axes.plot(*np.transpose(hits), "X", color="#dc2626", mec="white", ms=10, gid="crashes")
    axes.margins(0.08)
    scale = figure.add_axes((0.85, 0.25, 0.025, 0.5))
    figure.colorbar(driven, scale, format=PercentFormatter(1, 0), extend="min")
    scale.tick_params(colors=_GREY, labelsize=9)
    return _svg(figure)
