"""From a run's settings to its game, its emulator and its environment."""

import contextlib
import functools
import re
from collections.abc import Callable
from importlib.util import find_spec
from typing import NamedTuple

from actors.emulators.base import Emulator
from actors.emulators.bizhawk import BizHawk
from actors.emulators.bizhawk_install import find_install
from actors.games.controls import chosen_actions, mirrored_actions
from actors.games.game_file import Game, Track
from actors.games.game_loader import BUNDLED_GAMES, load_game
from actors.games.gymnasium_game import BANANA, GymnasiumGame
from actors.games.gymnasium_ids import find_id
from actors.games.playable import Playable
from actors.games.racing import RacingEnv
from actors.games.roms import read_rom
from hotlap_core.errors import UserError
from hotlap_core.recipes import Kind, Layer
from hotlap_core.records import Architecture, Chord
from hotlap_core.settings import ObservationKind, Ranges, Settings
from hotlap_core.spelling import expanded

_OWN_GYMNASIUM_ID = re.compile(r"^(?:hotlap:)?hotlap/(\w+)(?:-v0)?$", re.IGNORECASE)
_OVER_THE_RULES = {"step_limit", "mishap_penalty", "off_centre_penalty", "bootstrap_endings"}


class GameFacts(NamedTuple):
    name: str
    kind: Kind
    frame_shape: tuple[int, ...]
    actions: int
    defaults: Layer
    training_tracks: list[str]
    solved_score: float | None = None
    """As a mean over 100 episodes."""
    mirrored_actions: list[int] | None = None
    """Only if the settings ask for mirroring."""

    buttons: list[Chord] | None = None
    """What each action of a race holds."""
    gpu_defaults: Layer = {}  # noqa: RUF012 (never changed)
    observation_ranges: Ranges | None = None

    def refuse_misfit(self, architecture: Architecture) -> None:
        if (architecture.frame_shape, architecture.actions) != (self.frame_shape, self.actions):
            raise UserError(
                f"These weights are for another view or other actions than {self.name}'s: they "
                f"read {architecture.frame_shape} and pick from {architecture.actions}, where it "
                f"gives {self.frame_shape} and takes {self.actions}."
            )
        if self.kind == "pictures" and architecture.observation_ranges != self.observation_ranges:
            raise UserError(
                f"These weights learnt from pictures with observation_ranges = "
                f"{architecture.observation_ranges}, and this run has {self.observation_ranges}. "
                "Use them with their own run."
            )
        for theirs, ours in zip(architecture.buttons or (), self.buttons or (), strict=False):
            if theirs != ours:
                raise UserError(
                    f"These weights learnt to press {'+'.join(theirs)} where {self.name} now has "
                    f"{'+'.join(ours)}. Put its actions back in their order, or train a new run "
                    "from them with --weights."
                )


def game_source(name_or_path: str) -> str:
    """A bundled game's name or a Gymnasium id as it is spelt, or a game file's absolute path."""
    if name_or_path.lower().endswith(".toml"):
        return str(expanded(name_or_path).absolute())
    bundled = [*BUNDLED_GAMES, BANANA]
    name = _OWN_GYMNASIUM_ID.sub(r"\1", name_or_path).casefold()
    by_letters = {each.replace("-", ""): each for each in bundled}
    return by_letters.get(re.sub("[-_]", "", name)) or find_id(name_or_path, bundled)


def settings_in_name(name_or_path: str) -> Layer:
    """A Gymnasium id never changes its actions, and this one came before the full controls."""
    own_id = _OWN_GYMNASIUM_ID.match(name_or_path)
    return {"controls": "basic"} if own_id and own_id[1].casefold() == "fzero" else {}


def is_racing(source: str) -> bool:
    return source in BUNDLED_GAMES or source.lower().endswith(".toml")


def game_for(settings: Settings) -> Game:
    """The user's save states, if there are any, take the place of the training tracks."""
    game = load_game(settings.game)
    for name, value in settings.model_dump(include=_OVER_THE_RULES, exclude_none=True).items():
        setattr(game.rules, name, value)
    if settings.start:
        own: dict[str, Track] = {}
        for path in settings.start:
            name = re.sub(r"^\W+|[^\w .'-]", "", path.stem)[:60] or "start"
            if name.casefold() in map(str.casefold, own):
                raise UserError(f"Two --start files are both called '{name}'. Rename one.")
            own[name] = Track(state=path)
        rest = {
            name: track.model_copy(update={"training": False})
            for name, track in game.tracks.items()
            if name.casefold() not in map(str.casefold, own)
        }
        game.tracks = own | rest
    return game


@functools.cache
def gymnasium_facts(source: str, observations: ObservationKind | None) -> GameFacts:
    """Making a game can be slow, so one command does it once."""
    with contextlib.closing(GymnasiumGame(source, observations=observations)) as game:
        shape = game.observation_space.shape or ()
        kind: Kind = "pictures" if len(shape) > 1 else "vectors"
        # Bananas are so far apart that the usual range would leave most atoms unused.
        defaults = {"value_limit": 10.0} if source == BANANA else {}
        return GameFacts(game.name, kind, shape, game.actions, defaults, [], game.solved_score)


def facts_of(settings: Settings) -> GameFacts:
    if not is_racing(settings.game):
        facts = gymnasium_facts(settings.game, settings.observations)
        return facts._replace(observation_ranges=settings.observation_ranges)
    game = game_for(settings)
    actions = chosen_actions(game, settings)
    return GameFacts(
        name=game.name,
        kind="racing",
        frame_shape=(game.view.height, game.view.width),
        actions=len(actions),
        defaults=game.training,
        training_tracks=game.training_tracks,
        mirrored_actions=mirrored_actions(actions) if settings.mirror else None,
        buttons=list(actions.values()),
        gpu_defaults=game.gpu_training,
    )


def emulator_opener(settings: Settings, game: Game) -> Callable[[], Emulator]:
    """Checks all that can be checked without starting an emulator."""
    rom = read_rom(game, settings.rom, settings.any_rom)
    if settings.emulator == "bizhawk":
        return functools.partial(BizHawk, find_install(settings.bizhawk), rom, game.variables)
    if not find_spec("stable_retro"):
        raise UserError(
            "snes9x comes with stable-retro, which is not installed and has no build for Windows. "
            "Unpack BizHawk 2.10 or later, and pass --bizhawk DIR."
        )
    from actors.emulators.snes9x import Snes9x  # BizHawk's users need not load its core

    return functools.partial(Snes9x, rom, game.variables)


def describe_emulator(settings: Settings) -> str:
    if not is_racing(settings.game):
        return "Gymnasium"
    if settings.emulator == "bizhawk":
        return f"bizhawk {find_install(settings.bizhawk).version}"
    return settings.emulator


def open_race(settings: Settings, render_mode: str | None = None) -> RacingEnv:
    game = game_for(settings)
    opener, actions = emulator_opener(settings, game), list(chosen_actions(game, settings))
    gauges = settings.controls == "full"
    return RacingEnv(game, opener, settings.reward, render_mode, actions, gauges)


def open_environment(settings: Settings, render_mode: str | None = None) -> Playable:
    if is_racing(settings.game):
        return open_race(settings, render_mode)
    reading = settings.observations, settings.observation_ranges, settings.action_masks
    return GymnasiumGame(
        settings.game, settings.step_limit, render_mode, *reading, settings.game_files
    )
