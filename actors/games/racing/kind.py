"""Races, as the rest of Hotlap meets them."""

import contextlib
import os
from pathlib import Path

from actors.emulators.bizhawk_install import FOLDER_VARIABLE
from actors.games.kind import GAME_FILE, GameFacts, GameKind
from actors.games.racing import checks
from actors.games.racing.controls import button_set, chosen_actions, mirrored_actions
from actors.games.racing.demos import record_demos
from actors.games.racing.from_settings import emulator_name, game_for, open_race
from actors.games.racing.full_check import check_race
from actors.games.racing.game_file import Game
from actors.games.racing.game_loader import BUNDLED_FOLDER, BUNDLED_GAMES, load_game
from actors.games.racing.ram_inputs import mirror_signs
from actors.games.racing.reward_trial import measured_largest_return, try_reward
from actors.games.racing.rewards import REWARDS, largest_return
from actors.games.racing.standalone_game import standalone_game
from actors.games.racing.watch_variables import watch_variables
from hotlap_core.config.recipes import (
    DEMO_DEFAULTS,
    PIXEL_DEFAULTS,
    RAM_DEFAULTS,
    RECIPES_ON_PIXEL_DEFAULTS,
    Overrides,
    overlay,
)
from hotlap_core.config.settings import EMULATOR_SETTINGS, Settings
from hotlap_core.errors import UserError, match_name
from hotlap_core.model.architecture import Architecture
from hotlap_core.records import Mirroring, Race

_FORMAT_1_GAMES = BUNDLED_FOLDER / "format-1"


def _defaults(game: Game, settings: Settings) -> Overrides:
    """Those for the inputs and for demonstrations, beneath the game's own."""
    own = Settings(**game.training | settings.model_dump(exclude_unset=True))
    found = dict(PIXEL_DEFAULTS) if own.recipe.casefold() in RECIPES_ON_PIXEL_DEFAULTS else {}
    if own.network != "small":  # a larger one has not been tried at that rate
        found.pop("learning_rate", None)
    if own.reward != "lap-time" or "mishap_penalty" in game.rules.model_fields_set:
        found.pop("mishap_penalty", None)
    taught = DEMO_DEFAULTS if own.demos else {}
    found = taught | RAM_DEFAULTS if own.inputs == "ram" else found | taught
    dropped = {match_name("action", name, game.all_actions) for name in own.drop_actions or ()}
    try:
        for actions in (game.actions, game.all_actions):
            mirrored_actions({k: button_set(v) for k, v in actions.items() if k not in dropped})
    except UserError:
        found.pop("mirror", None)
    return overlay(found, game.training)


class RacingKind(GameKind):
    plural, episode_type = "races", Race
    own_settings = (
        *EMULATOR_SETTINGS, "any_rom", "track", "start", "controls", "reward", "drop_actions",
        "mirror", "mishap_penalty", "off_centre_penalty", "bootstrap_endings", "inputs", "demos",
    )  # fmt: skip
    open = staticmethod(open_race)
    record_demos = staticmethod(record_demos)
    describe_emulator = staticmethod(emulator_name)
    standalone_files = staticmethod(standalone_game)

    def owns(self, source: str) -> bool:
        return source in BUNDLED_GAMES or source.lower().endswith(".toml")

    def facts(self, settings: Settings) -> GameFacts:
        actions = chosen_actions(game := game_for(settings), settings)
        signs = None if settings.inputs == "pixels" else mirror_signs(game)
        size, only_ram = len(signs or ()), settings.inputs == "ram"
        mirroring = (
            Mirroring(actions=mirrored_actions(actions), signs=signs) if settings.mirror else None
        )
        return GameFacts(
            name=game.name,
            category="racing",
            frame_shape=(size,) if only_ram else (game.view.height, game.view.width),
            vector_size=0 if only_ram else size,
            actions=len(actions),
            defaults=_defaults(game, settings),
            training_tracks=game.training_tracks,
            mirroring=mirroring,
            buttons=list(actions.values()),
            gpu_defaults=game.gpu_training,
        )

    def complete(self, source: str, chosen: Overrides, weights: Architecture | None) -> Overrides:
        found: Overrides = {"inputs": load_game(source).training.get("inputs", "pixels")}
        if weights:
            sees = "both" if weights.vector_size else "pixels"
            found["inputs"] = sees if weights.sees_pictures else "ram"
        if (found | chosen)["inputs"] == "ram":
            found["recolour_share"] = 0.0  # whatever the recipe says
        return found | ({"emulator": "bizhawk"} if os.getenv(FOLDER_VARIABLE) else {}) | chosen

    def value_limit(self, settings: Settings) -> float:
        measured = self.measured_value_limit(settings)
        return measured or round(largest_return(settings.reward, settings.horizon_steps), 6)

    def measured_value_limit(self, settings: Settings) -> float | None:
        if settings.reward in REWARDS:
            return None
        with contextlib.closing(open_race(settings)) as race:
            return measured_largest_return(try_reward(race), settings.discount)

    def check_before_training(self, settings: Settings) -> list[str]:
        with contextlib.closing(open_race(settings)) as race:
            for check in checks.BEFORE_TRAINING:
                check(race)
            if settings.reward not in REWARDS:
                try_reward(race)
            notes = [checks.reach_starts(race, track)[1] for track in race.game.training_tracks]
            return [*race.starts.menus.notes, *filter(None, notes)]

    def check(self, settings: Settings, sheet: Path | None, watch: bool) -> None:
        return watch_variables(settings) if watch else check_race(settings, sheet)

    def tracks(self, settings: Settings) -> dict[str, int | None]:
        return {name: track.reference_frames for name, track in game_for(settings).tracks.items()}

    def stored_settings(self, run: Path, settings: Settings, is_format_1: bool) -> Overrides:
        # On another machine, that machine's own are used.
        paths = {name: getattr(settings, name) for name in ("rom", "core", "bizhawk")}
        gone: Overrides = {name: None for name, path in paths.items() if path and not path.exists()}
        if (run / GAME_FILE).exists():
            # The copy has the hash of the ROM that was really played, and where that ROM was.
            own: Overrides = {"game": str(run.absolute() / GAME_FILE), "any_rom": False}
            return own | gone | {"start": None, "track": None}
        if not is_format_1:
            raise UserError(f"{run} has lost its {GAME_FILE}. Restore it from a copy of the run.")
        then = _FORMAT_1_GAMES / f"{settings.game}.toml"
        return {"game": str(then)} if settings.game in BUNDLED_GAMES else {}
