"""A racing game on an emulator, as a Gymnasium environment."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from actors.emulators.base import Emulator, Picture, Values
from actors.emulators.snes9x import Snes9x
from actors.games.centre_line import CentreLine
from actors.games.game_file import Game, View, load_game, read_rom
from actors.games.referee import Referee
from actors.games.starts import LAP_SHARES, Starts
from hotlap_core.errors import match_name
from hotlap_core.settings import RewardName, Settings

Frame = NDArray[np.uint8]
FILM_FRAMES_PER_SECOND = 30


def preprocess(picture: Picture, view: View) -> Frame:
    # The console has five bits a channel, and emulators fill the other three differently.
    grey = Image.fromarray(picture[view.first_row : view.last_row + 1] & 0xF8).convert("L")
    return np.array(grey.resize((view.width, view.height), Image.Resampling.BOX))


class RacingEnv(gymnasium.Env[Frame, int]):
    """Episodes rotate over the training tracks and their starts, under the training rules.

    `reset(options={"track": NAME})` begins a whole race from the grid instead. An episode's last
    step gives its `Episode` as `info["race"]`.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012 (Gymnasium's own)
    line: CentreLine
    values: Values

    def __init__(
        self, game: Game, emulator: Emulator, reward: RewardName, render_mode: str | None = None
    ) -> None:
        self.game = game
        self.render_mode = render_mode
        self.camera: Callable[[Picture], None] | None = None
        """If set, it is given every second frame of play."""
        shape = (game.view.height, game.view.width)
        self.observation_space = gymnasium.spaces.Box(0, 255, shape, np.uint8)
        self.action_space = gymnasium.spaces.Discrete(len(game.actions))  # type: ignore[assignment]
        self._emulator = emulator
        self._reward = reward
        self._buttons = list(game.actions.values())
        self._starts = Starts(game, emulator)
        self._rotation = [
            (track, start) for start in range(1 + len(LAP_SHARES)) for track in game.training_tracks
        ]
        self._turn = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Frame, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._turn = seed
        chosen = (options or {}).get("track")
        if chosen is None:
            self._track, number = self._rotation[self._turn % len(self._rotation)]
            self._turn += 1
        else:
            self._track, number = match_name("track", chosen, self.game.tracks), 0
        self._start, start, self.line = self._starts.find(self._track, number)
        self._emulator.load(start.state)
        # Loading a state does not bring back its picture.
        self._picture, self.values = self._emulator.hold((), 1)
        training = chosen is None
        self._referee = Referee(self.game.rules, self.line, self._reward, self.values, training)
        info = {"track": self._track, "start": self._start}
        return preprocess(self._picture, self.game.view), info

    def step(self, action: int) -> tuple[Frame, float, bool, bool, dict[str, Any]]:
        frames = self.game.rules.frames_per_step
        while frames:
            held = min(frames, 60 // FILM_FRAMES_PER_SECOND) if self.camera else frames
            self._picture, self.values = self._emulator.hold(self._buttons[action], held)
            frames -= held
            if self.camera:
                self.camera(self._picture)
        reward, terminated, truncated = self._referee.judge(self.values)
        ended = terminated or truncated
        info = {"race": self._referee.episode(self._track, self._start)} if ended else {}
        return preprocess(self._picture, self.game.view), reward, terminated, truncated, info

    def render(self) -> Any:
        return self._picture.copy() if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        self._emulator.close()


def open_environment(settings: Settings, render_mode: str | None = None) -> RacingEnv:
    game = load_game(settings.game)
    emulator = Snes9x(read_rom(game, settings.rom), game.variables)
    return RacingEnv(game, emulator, settings.reward, render_mode)
