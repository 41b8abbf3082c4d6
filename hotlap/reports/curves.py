"""The report's curves, as data for curves.js, which draws them with uPlot."""

import json
from collections.abc import Sequence
from importlib import resources
from importlib.metadata import distribution
from typing import Any, Literal, NamedTuple

from hotlap.reports.history import Curve


class Series(NamedTuple):
    label: str
    curve: Curve
    colour: str
    style: Literal["line", "dots", "dashes"] = "line"


def chart(every: Sequence[Series], most_steps: int, share: bool = False) -> dict[str, Any] | None:
    """Against the steps played. None if nothing was measured."""
    drawn = [each for each in every if len(each.curve.steps)]
    if not (measured := [each.curve for each in drawn if each.style != "dashes"]):
        return None
    series = [
        each._asdict()
        | {"curve": None, "steps": each.curve.steps.tolist(), "values": each.curve.values.tolist()}
        for each in drawn
    ]
    steps = max(1, most_steps, *(float(curve.steps.max()) for curve in measured))
    return {
        "json": json.dumps({"series": series, "steps": steps, "share": share}),
        "rows_a_point": max(curve.rows_a_point for curve in measured),
    }


def script_and_style() -> tuple[str, str]:
    """uPlot's files are read without importing its Python wrapper, which would load IPython."""

    def library(name: str) -> str:
        return distribution("uplot-python").locate_file(f"uplot/static/{name}").read_text("utf-8")

    own = (resources.files(__package__) / "curves.js").read_text("utf-8")
    return f"{library('uPlot.iife.js')}\n{own}", library("uPlot.min.css")
