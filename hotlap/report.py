"""report.html: a run's curves and settings on one page that needs no network."""

import html
import io
import math
from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from hotlap.run_folder import SETTINGS_FILE, SUMMARY_FILE, write_atomically
from hotlap.tables import METRICS, read_table

_PANELS = {
    "score": "Score, last 20 episodes",
    "finish_rate": "Finish rate, last 20 episodes",
    "q_value": "Q value",
    "loss": "Loss",
    "steps_per_second": "Steps a second",
}
_MOST_POINTS = 1000
_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{title}</title>
<style>body {{ font: 16px system-ui; max-width: 60em; margin: 2em auto; padding: 0 1em }}
svg {{ width: 100%; height: auto }} pre {{ overflow-x: auto }}</style>
<h1>{title}</h1>
{curves}
<h2>Summary</h2><pre>{summary}</pre>
<h2>Settings</h2><pre>{settings}</pre>
</html>
"""


def plot_curves(runs: Mapping[str, Path]) -> Figure:
    figure = Figure(figsize=(10, 6), layout="constrained")
    panels = figure.subplots(2, 2, sharex=True).ravel()
    tables = {label: read_table(run, METRICS) for label, run in runs.items()}
    racing = any(row["finish_rate"] for rows in tables.values() for row in rows)
    titles = {k: v for k, v in _PANELS.items() if k != ("q_value" if racing else "finish_rate")}
    for label, rows in tables.items():
        rows = rows[:: len(rows) // _MOST_POINTS + 1]
        steps = [int(row["env_steps"]) for row in rows]
        for panel, (column, title) in zip(panels, titles.items(), strict=True):
            panel.plot(steps, [float(row[column] or math.nan) for row in rows], label=label)
            panel.set_title(title)
    figure.supxlabel("Steps played")
    if len(runs) > 1:
        panels[0].legend()
    return figure


def write_report(run: Path) -> None:
    drawing = io.StringIO()
    plot_curves({"": run}).savefig(drawing, format="svg", metadata={"Creator": None})

    def text(name: str) -> str:
        path = run / name
        return html.escape(path.read_text(encoding="utf-8")) if path.exists() else ""

    page = _PAGE.format(
        title=html.escape(run.resolve().name),
        curves=drawing.getvalue()[drawing.getvalue().index("<svg") :],
        summary=text(SUMMARY_FILE),
        settings=text(SETTINGS_FILE),
    )
    write_atomically(run / "report.html", page)
