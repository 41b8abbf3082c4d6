"""What a kind of game offers the rest of Hotlap. A new kind subclasses GameKind in a new folder."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import NamedTuple

from actors.games.environment import Environment
from hotlap_core.config.recipes import Category, Overrides
from hotlap_core.config.settings import Ranges, Settings
from hotlap_core.errors import UserError
from hotlap_core.model.architecture import Architecture
from hotlap_core.records import ButtonSet, Episode, Mirroring
from hotlap_core.storage.weight_files import Arrays

GAME_FILE = "game.toml"


class GameFacts(NamedTuple):
    name: str
    category: Category
    frame_shape: tuple[int, ...]
    actions: int
    defaults: Overrides
    training_tracks: list[str]
    solved_score: float | None = None
    """As a mean over 100 episodes."""
    mirroring: Mirroring | None = None
    """Only if the settings ask for mirroring."""
    buttons: list[ButtonSet] | None = None
    """What each action of a race holds."""
    gpu_defaults: Overrides = {}  # noqa: RUF012 (never changed)
    observation_ranges: Ranges | None = None
    vector_size: int = 0

    def check_fits(self, architecture: Architecture) -> None:
        if architecture.vector_size != self.vector_size:
            raise UserError(
                f"These weights read {architecture.vector_size} values beside each picture, and "
                f"{self.name} gives {self.vector_size}. Use the inputs that they learnt from."
            )
        if (architecture.frame_shape, architecture.actions) != (self.frame_shape, self.actions):
            raise UserError(
                f"These weights expect observations of shape {architecture.frame_shape} and "
                f"{architecture.actions} actions. {self.name} has {self.frame_shape} and "
                f"{self.actions}."
            )
        if (
            self.category == "pictures"
            and architecture.observation_ranges != self.observation_ranges
        ):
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


class GameKind(ABC):
    plural: str
    """As in "--rom is only for races"."""
    own_settings: tuple[str, ...]
    """Those that are refused for a game of another kind."""
    episode_type: type[Episode] = Episode

    @abstractmethod
    def owns(self, source: str) -> bool: ...

    @abstractmethod
    def facts(self, settings: Settings) -> GameFacts: ...

    @abstractmethod
    def open(self, settings: Settings, render_mode: str | None = None) -> Environment: ...

    @abstractmethod
    def describe_emulator(self, settings: Settings) -> str: ...

    @abstractmethod
    def complete(self, source: str, chosen: Overrides, weights: Architecture | None) -> Overrides:
        """Adds the settings that follow from the game, the machine or the first weights."""

    @abstractmethod
    def value_limit(self, settings: Settings) -> float:
        """The range of returns that C51 covers, if the settings do not say."""

    def measured_value_limit(self, settings: Settings) -> float | None:
        """A wider range, if playing the game shows that it needs one."""
        return None

    @abstractmethod
    def check_before_training(self, settings: Settings) -> list[str]:
        """Raises UserError if training could not work. Returns what the user should know."""

    @abstractmethod
    def check(self, settings: Settings, sheet: Path | None, watch: bool) -> None:
        """`hotlap check`."""

    def record_demos(self, settings: Settings) -> Arrays:
        """The rows of a replay, each with whether its action was `taught`."""
        raise UserError(f"{self.plural} have no demonstrations. Drop --demos.")

    def is_private(self, source: str) -> bool:
        """Whether only this process could open the game."""
        return False

    def tracks(self, settings: Settings) -> dict[str, int | None]:
        """Each with the scripted driver's time in frames. It does not start the game."""
        return {}

    def standalone_files(self, settings: Settings, for_this_machine: bool) -> dict[str, bytes]:
        """The copy of the game that a run folder or a worker gets, ending with GAME_FILE."""
        return {}

    def stored_settings(self, run: Path, settings: Settings, is_format_1: bool) -> Overrides:
        """The changes that make a run play its own copy of the game."""
        return {}
