"""Reads a game file, and those that it extends."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from actors.games.racing.game_file import Game
from hotlap_core.config.parsing import ONE_OR_MANY, expanded
from hotlap_core.config.settings import Settings
from hotlap_core.config.user_files import read_toml, validated
from hotlap_core.errors import UserError, match_name
from hotlap_core.records import Record

BUNDLED_FOLDER = Path(__file__).parents[1]
BUNDLED_GAMES = sorted(path.stem for path in BUNDLED_FOLDER.glob("*.toml"))
_MOST_EXTENDED = 16


class _Inheritance(Record):
    extends: str | None = None
    """A bundled game's name, or a path relative to this file."""
    replaces: Annotated[list[str], ONE_OR_MANY] = Field(default_factory=list)
    """Tables that are not inherited."""


def _anchor(table: Any, key: str, folder: Path) -> None:
    """A path is relative to the file that gives it. Anything else is left for validation."""
    if isinstance(table, dict) and isinstance(table.get(key), str):
        table[key] = str(folder.absolute() / expanded(table[key]))


def _merged(base: Any, own: Any, depth: int) -> Any:
    if not (depth and isinstance(base, dict) and isinstance(own, dict)):
        return own
    return base | {key: _merged(base.get(key), value, depth - 1) for key, value in own.items()}


def _resolved(path: Path, children: int = 0) -> dict[str, Any]:
    """The file's values, over those of the file that it extends."""
    values = read_toml(path)
    _anchor(values.get("rom"), "file", path.parent)
    for track in tracks.values() if isinstance(tracks := values.get("tracks"), dict) else ():
        _anchor(track, "state", path.parent)
        _anchor(track, "recorded_lap", path.parent)
    keys = {key: values.pop(key) for key in _Inheritance.model_fields if key in values}
    if not (parent := (inheritance := validated(_Inheritance, keys, path)).extends):
        return values
    if children == _MOST_EXTENDED:
        raise UserError(f"{path} extends itself, or over {_MOST_EXTENDED} files. Check `extends`.")
    try:
        if not parent.lower().endswith(".toml"):
            parent = f"{BUNDLED_FOLDER / match_name('game', parent, BUNDLED_GAMES)}.toml"
        replaced = [match_name("table", name, Game.model_fields) for name in inheritance.replaces]
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    base = _resolved(path.parent / expanded(parent), children + 1)
    merged = {key: value for key, value in base.items() if key not in replaced}
    for key, own in values.items():
        # A variable is taken whole: its parent's type or mask would misread another address.
        merged[key] = _merged(merged.get(key), own, depth=2 if key == "tracks" else 1)
    if isinstance(values.get("training"), dict):
        _outrank_inherited_defaults(merged, values)
    return merged


def _outrank_inherited_defaults(merged: dict[str, Any], own: dict[str, Any]) -> None:
    """A setting in a file's [training] holds on a GPU too, unless that same file says otherwise."""
    overridden = set(own["training"])
    if overridden & (length := {"steps", "minutes"}):
        overridden |= length
    for table in ("training", "gpu_training"):
        if isinstance(merged.get(table), dict):
            stale = overridden - own.get(table, {}).keys()
            merged[table] = {k: v for k, v in merged[table].items() if k not in stale}


def load_game(source: str) -> Game:
    """By a bundled game's name, or by its path."""
    path = Path(source) if source.lower().endswith(".toml") else BUNDLED_FOLDER / f"{source}.toml"
    game = validated(Game, _resolved(path), path)
    for table in ("training", "gpu_training"):
        validated(Settings, getattr(game, table), f"{path} [{table}]")
    return game
