"""ProgressDisplay: redrawn in place on a terminal, and plain lines anywhere else."""

import math
import sys
from datetime import timedelta

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from hotlap.store.metrics import Metrics
from hotlap.terminal.output import ignoring_closed_output
from hotlap_core.config.settings import Settings

_PLAIN_LINE_SECONDS = 10.0


def seconds_left(metrics: Metrics, settings: Settings) -> float:
    estimates = [math.inf]
    if settings.minutes:
        estimates.append(settings.minutes * 60 - metrics.seconds)
    if settings.steps and metrics.steps_per_second:
        estimates.append((settings.steps - metrics.env_steps) / metrics.steps_per_second)
    return max(0.0, min(estimates))


class ProgressDisplay:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._printed_at = -math.inf
        self._live = None
        if sys.stdout.isatty():
            self._live = Live(Text("Starting..."), console=Console(), auto_refresh=False)
            self._live.start(refresh=True)

    @ignoring_closed_output()
    def show(self, metrics: Metrics, last: bool = False) -> None:
        settings, left = self._settings, seconds_left(metrics, self._settings)
        total = f"/{settings.steps:,}" if settings.steps else ""
        speed = (
            f"{metrics.env_steps:,}{total} steps  {metrics.steps_per_second:,.0f} steps/s  "
            f"{metrics.updates_per_second:,.0f} updates/s  "
            f"left {timedelta(seconds=round(left)) if left < 1e9 else '-'}"
        )
        score = "-" if metrics.score is None else f"{metrics.score:.1f}"
        finishes = "" if metrics.finish_rate is None else f"finish rate {metrics.finish_rate:.0%}  "
        result = f"score {score}  {finishes}bottleneck: {metrics.bottleneck}"
        due = metrics.seconds - self._printed_at >= _PLAIN_LINE_SECONDS
        if self._live:
            shares = [metrics.env_steps / (settings.steps or math.inf)]
            shares.append(metrics.seconds / 60 / (settings.minutes or math.inf))
            bar = ProgressBar(total=1, completed=max(shares), width=72)
            self._live.update(Group(Text(speed), Text(result), bar), refresh=True)
        elif last or (metrics.env_steps and due):
            print(f"{speed}  {result}", flush=True)
            self._printed_at = metrics.seconds

    @ignoring_closed_output()
    def close(self) -> None:
        if self._live:
            self._live.stop()
