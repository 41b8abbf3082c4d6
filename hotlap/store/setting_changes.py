"""Settings that change during a run, by a flag of `resume` or an edit of settings.toml."""

import json
from pathlib import Path

from actors.games.kind import GAME_FILE
from hotlap.store.csv_files import read_csv, write_csv
from hotlap_core.config.settings import Settings
from hotlap_core.errors import UserError
from hotlap_core.records import Counters

CHANGES_FILE = "changes.csv"
_HEADINGS = ["env_steps", "setting", "old", "new"]
# The count of updates that are due rests on the first three. The rest act only at the beginning.
_FIXED = (
    "replay_ratio",
    "batch_size",
    "warmup_steps",
    "game",
    "game_arg",
    "inputs",
    "track",
    "start",
    "recipe",
    "weights",
    "demos",
)


def differences(old: Settings, new: Settings) -> dict[str, tuple[str, str]]:
    """As JSON, whose quotes keep a text from becoming a spreadsheet's formula."""
    before, after = (each.model_dump(mode="json") for each in (old, new))
    return {
        name: (json.dumps(before[name], ensure_ascii=False), json.dumps(value, ensure_ascii=False))
        for name, value in after.items()
        if value != before[name]
    }


def refuse_fixed(path: Path, old: Settings, new: Settings) -> None:
    for name, (was, _) in differences(old, new).items():
        if name in _FIXED:
            own_game = " (its own copy is game.toml)" * (
                name == "game" and path.with_name(GAME_FILE).exists()
            )
            raise UserError(
                f"{name} cannot change during a run{own_game}. Put {was} back in {path}, or begin "
                "a new run from this one with --weights."
            )


def refuse_other_ratio(path: Path, settings: Settings, counters: Counters, actors: int) -> None:
    """For a run of format 1, where only the counters show what the ratio has been."""
    steps_learnt = counters.updates * settings.batch_size / settings.replay_ratio
    owed = max(0, counters.env_steps - counters.warmup_steps) - steps_learnt
    # A refill of the replay puts it below zero, and actors' credit above.
    most_owed = 256 * (actors + 2) + settings.batch_size / settings.replay_ratio
    if not -settings.warmup_steps - 1 <= owed <= most_owed:
        raise UserError(
            f"replay_ratio or batch_size in {path} does not fit the run's {counters.updates:,} "
            "updates. They cannot change during a run: put them back."
        )


def read_changes(run: Path) -> list[dict[str, str]]:
    return read_csv(run / CHANGES_FILE, _HEADINGS).records()


def record_changes(run: Path, env_steps: int, old: Settings, new: Settings) -> None:
    if changed := differences(old, new):
        table = read_csv(run / CHANGES_FILE, _HEADINGS)
        rows = table.rows()
        for name, values in changed.items():
            cells = dict(zip(_HEADINGS, (str(env_steps), name, *values), strict=True))
            rows.append([cells.get(heading, "") for heading in table.headings])
        write_csv(table.path, table.headings, rows)
