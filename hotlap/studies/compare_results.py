"""A comparison's results.csv, results.md and curves.png."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from actors.games.kind import GameFacts
from hotlap.store.csv_files import write_csv
from hotlap.studies.intervals import Interval, bootstrap, interval, verdict
from hotlap.studies.trial_results import CURVE_POINTS, WINDOW_EPISODES, Result
from hotlap.terminal.output import markdown_table, say
from hotlap_core.storage.atomic_write import write_atomically

_MOST_LOG_COLUMNS = 10


class _Column(NamedTuple):
    measure: str
    title: str
    form: str
    higher_is_better: bool | None
    """None for one that gets no verdict."""


_SOLVED = _Column("solved_at_episode", "Episodes to solve", ",.0f", False)
_TIME = _Column("seconds", "Time (s)", ",.0f", None)
_FOR_SCORES = [
    _Column("final_score", "Final score", ",.2f", True),
    _Column("greedy_score", "Greedy score", ",.2f", True),
]
_FOR_RACES = [
    _Column("finish_rate", "Finish rate", ".0%", True),
    _Column("race_frames", "Race frames", ",.0f", False),
    _Column("wrong_way_rate", "Wrong way", ".0%", False),
]

Groups = dict[str, list[Result]]


def _values(results: Sequence[Result], column: _Column) -> list[float]:
    """A trial that never solved counts as solving at its last episode, which flatters it."""
    fallback = "episodes" if column is _SOLVED else column.measure
    found = (each.measures[column.measure] or each.measures[fallback] for each in results)
    return [value for value in found if value is not None]


def _describe(results: Sequence[Result], column: _Column, found: Interval | None) -> str:
    if not found:
        return "-"
    mean, low, high = (format(value, column.form) for value in found[:3])
    text = f"{mean} ({low} to {high})" if found.seeds > 1 else mean
    if (have := sum(each.measures[column.measure] is not None for each in results)) == len(results):
        return text
    if column is _SOLVED:
        return f"over {text}, {have} of {len(results)} solved" if have else "never"
    return f"{text}, {have} of {len(results)} seeds"


def _summary(groups: Groups, game: GameFacts) -> str:
    columns = _FOR_RACES if game.training_tracks else _FOR_SCORES
    columns = [*[_SOLVED] * (game.solved_score is not None), *columns, _TIME]
    rows, verdicts = {name: [name] for name in groups}, []
    for column in columns:
        found = {name: interval(v) for name, each in groups.items() if (v := _values(each, column))}
        for name, results in groups.items():
            rows[name].append(_describe(results, column, found.get(name)))
        if column is _SOLVED:  # playing fewer episodes without solving is no win
            solved = {k for k, v in groups.items() if all(r.measures[column.measure] for r in v)}
            found = {k: v if k in solved else v._replace(high=np.inf) for k, v in found.items()}
        if column.higher_is_better is not None:
            verdicts.append(f"- {column.title}: {verdict(found, column.higher_is_better)}")
    table = markdown_table(["Variant", *(column.title for column in columns)], list(rows.values()))
    note = "Means over seeds, with 95% bootstrap intervals."
    return "\n\n".join([table, note, "\n".join(verdicts)])


def _log_table(groups: Groups) -> str | None:
    played = min(len(each.scores) for results in groups.values() for each in results)
    if not (reports := played // WINDOW_EPISODES):
        return None
    every = WINDOW_EPISODES * -(-reports // _MOST_LOG_COLUMNS)
    ends = range(every, played + 1, every)
    rows = [
        [
            name,
            *(
                f"{fmean(fmean(r.scores[e - WINDOW_EPISODES : e]) for r in results):.2f}"
                for e in ends
            ),
        ]
        for name, results in groups.items()
    ]
    table = markdown_table(["Episode", *map(str, ends)], rows)
    return f"The mean score of the last {WINDOW_EPISODES} training episodes:\n\n{table}"


def _plot(groups: Groups, game: GameFacts, path: Path) -> None:
    from matplotlib.figure import Figure  # it is slow to load

    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for results in groups.values():
        steps = np.linspace(0, results[0].steps, CURVE_POINTS + 1)[1:]
        mean, low, high = bootstrap([each.curve for each in results])
        axes.fill_between(steps, low, high, color=axes.plot(steps, mean)[0].get_color(), alpha=0.15)
    if game.solved_score is not None:
        axes.axhline(game.solved_score, color="grey", linestyle=":")
    measure = "Laps, last 20" if game.training_tracks else f"Score, last {WINDOW_EPISODES}"
    axes.set(title=game.name, xlabel="Steps played", ylabel=f"{measure} training episodes")
    axes.legend(axes.lines[: len(groups)], list(groups))
    figure.savefig(path, dpi=100, metadata={"Software": None})


def publish(results: Sequence[Result], game: GameFacts, folder: Path) -> None:
    rows = [[each.variant, each.seed, *each.measures.values()] for each in results]
    write_csv(folder / "results.csv", ["variant", "seed", *results[0].measures], rows)
    groups: Groups = {}
    for each in results:
        groups.setdefault(each.variant, []).append(each)
    log = None if game.training_tracks else _log_table(groups)
    page = "\n\n".join(filter(None, [log, _summary(groups, game)]))
    write_atomically(folder / "results.md", page + "\n")
    _plot(groups, game, folder / "curves.png")
    say(f"\n{page}\n\nresults.md, results.csv and curves.png are in {folder}")
