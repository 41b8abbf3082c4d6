"""Gymnasium games, as the rest of Hotlap meets them."""

import contextlib
import functools
from pathlib import Path
from typing import Any

import numpy as np

from actors.games.check_output import print_finding, steps_per_second
from actors.games.gymnasium.environment import BANANA, GymnasiumGame
from actors.games.gymnasium.ids import known_to_other_processes
from actors.games.gymnasium.measured_settings import MEASURED, measured_settings
from actors.games.gymnasium.random_play import check_by_playing, sample_play
from actors.games.kind import GameFacts, GameKind
from hotlap_core.config.recipes import LEAST_SCREEN_PIXELS, SCREEN_DEFAULTS, Category, Overrides
from hotlap_core.config.settings import ObservationKind, Settings
from hotlap_core.errors import UserError
from hotlap_core.model.architecture import Architecture

_ATARI_VALUE_LIMIT = 10.0


@functools.cache
def gymnasium_facts(source: str, observations: ObservationKind | None, *game_arg: str) -> GameFacts:
    """Making a game can be slow, so one command does it once."""
    game = GymnasiumGame(source, observations=observations, game_arg=[*game_arg])
    with contextlib.closing(game):
        space: Any = game.observation_space
        shape = space.shape or space["picture"].shape
        vector_size = 0 if space.shape else space["vector"].shape[0]
        category: Category = "pictures" if len(shape) > 1 else "vectors"
        # Bananas are so far apart that the usual range would leave most atoms unused.
        defaults = {"value_limit": 10.0} if source == BANANA else {}
        facts = GameFacts(game.name, category, shape, game.actions, defaults, [], game.solved_score)
        return facts._replace(vector_size=vector_size)


def _takes_screen_defaults(facts: GameFacts, settings: Settings) -> bool:
    """They were tuned on the small network, and their action gap cannot go with masks."""
    is_screen = facts.category == "pictures" and min(facts.frame_shape[-2:]) >= LEAST_SCREEN_PIXELS
    as_tuned = (settings.recipe.casefold(), settings.network) == ("default", "small")
    return is_screen and as_tuned and not settings.action_masks


class GymnasiumKind(GameKind):
    plural, own_settings = "Gymnasium games", (*MEASURED, "game_arg")

    def owns(self, source: str) -> bool:
        return True

    def facts(self, settings: Settings) -> GameFacts:
        facts = gymnasium_facts(settings.game, settings.observations, *settings.game_arg or ())
        if _takes_screen_defaults(facts, settings):
            facts = facts._replace(defaults=SCREEN_DEFAULTS)
        return facts._replace(observation_ranges=settings.observation_ranges)

    def open(self, settings: Settings, render_mode: str | None = None) -> GymnasiumGame:
        reading = {name: getattr(settings, name) for name in self.own_settings}
        return GymnasiumGame(settings.game, settings.step_limit, render_mode, **reading)

    def describe_emulator(self, settings: Settings) -> str:
        return "Gymnasium"

    def complete(self, source: str, chosen: Overrides, weights: Architecture | None) -> Overrides:
        """The game is read as chosen, or as its first weights read it, or as measured."""
        theirs = {}
        if weights:
            read_as = (
                "pictures"
                if weights.pads_pictures
                else None
                if weights.sees_pictures
                else "vectors"
            )
            theirs = {"observations": read_as, "observation_ranges": weights.observation_ranges}
        return chosen | measured_settings(source, theirs | chosen)

    def value_limit(self, settings: Settings) -> float:
        """For rewards of about one."""
        sees_pictures = self.facts(settings).category == "pictures"
        return _ATARI_VALUE_LIMIT if sees_pictures else round(settings.horizon_steps, 6)

    def measured_value_limit(self, settings: Settings) -> float | None:
        with contextlib.closing(self.open(settings)) as game:
            sizes = np.abs([0.0] if game.is_known else sample_play(game).rewards)
        # The most that it could pay at every step, or twice a rare prize.
        steady = np.quantile(sizes, 0.75) * min(settings.horizon_steps, game.step_limit)
        limit = float(f"{max(steady, 2 * sizes.max()):.3g}")
        return limit if limit > 1.01 * self.value_limit(settings) else None

    def check_before_training(self, settings: Settings) -> list[str]:
        with contextlib.closing(self.open(settings)) as game:
            return check_by_playing(game)

    def check(self, settings: Settings, sheet: Path | None, watch: bool) -> None:
        if watch or sheet:
            raise UserError("--watch and --sheet are only for races.")
        facts, notes = self.facts(settings), self.check_before_training(settings)
        size = "x".join(map(str, facts.frame_shape))
        size += f" with {facts.vector_size:,} value(s) beside each" * bool(facts.vector_size)
        print_finding(
            "ok",
            f"{facts.name} gives {facts.category} of {size}, and takes {facts.actions} actions",
        )
        if settings.action_masks:
            print_finding("ok", "Its action masks are obeyed")
        if ranges := settings.observation_ranges:
            part = "channel" if facts.category == "pictures" and not facts.vector_size else "value"
            print_finding("ok", f"{len(ranges):,} {part}(s) are rescaled to their own ranges")
        with contextlib.closing(self.open(settings)) as game:
            print_finding("ok", f"An episode has at most {game.step_limit:,} steps")
            print_finding("ok", f"It plays {steps_per_second(game):,.0f} steps/s")
        for note in notes:
            print_finding("note", note)

    def is_private(self, source: str) -> bool:
        return not (source == BANANA or known_to_other_processes(source))
