"""Finds the game that a name means, and its kind."""

import re

from actors.games.environment import Environment
from actors.games.gymnasium.environment import BANANA
from actors.games.gymnasium.ids import find_id
from actors.games.gymnasium.kind import GymnasiumKind
from actors.games.kind import GameFacts, GameKind
from actors.games.racing.game_loader import BUNDLED_GAMES
from actors.games.racing.kind import RacingKind
from hotlap_core.config.parsing import expanded
from hotlap_core.config.recipes import Overrides
from hotlap_core.config.settings import Settings
from hotlap_core.errors import UserError

KINDS: tuple[GameKind, ...] = (RacingKind(), GymnasiumKind())
_OWN_GYMNASIUM_ID = re.compile(r"^(?:hotlap:)?hotlap/(\w+)(?:-v0)?$", re.IGNORECASE)


def game_source(name_or_path: str) -> str:
    """A bundled game's name or a Gymnasium id as it is spelt, or a game file's absolute path."""
    if name_or_path.lower().endswith(".toml"):
        return str(expanded(name_or_path).absolute())
    bundled = [*BUNDLED_GAMES, BANANA]
    name = _OWN_GYMNASIUM_ID.sub(r"\1", name_or_path).casefold()
    by_letters = {each.replace("-", ""): each for each in bundled}
    return by_letters.get(re.sub("[-_]", "", name)) or find_id(name_or_path, bundled)


def settings_in_name(name_or_path: str) -> Overrides:
    """A Gymnasium id never changes its actions, and this one came before the full controls."""
    own_id = _OWN_GYMNASIUM_ID.match(name_or_path)
    return {"controls": "basic"} if own_id and own_id[1].casefold() == "fzero" else {}


def kind_of(source: str) -> GameKind:
    """The one place that tells the kinds apart."""
    return next(kind for kind in KINDS if kind.owns(source))


def facts_of(settings: Settings) -> GameFacts:
    return kind_of(settings.game).facts(settings)


def open_environment(settings: Settings, render_mode: str | None = None) -> Environment:
    return kind_of(settings.game).open(settings, render_mode)


def refuse_foreign_settings(source: str, chosen: Overrides) -> None:
    """Those of another kind of game, which this one would ignore."""
    for kind in (each for each in KINDS if each is not kind_of(source)):
        for name in (name for name in kind.own_settings if chosen.get(name, False) is not False):
            if chosen[name] != Settings.model_fields[name].default:
                flag = name.replace("_", "-")
                raise UserError(f"--{flag} is only for {kind.plural}. Drop it for {source}.")
