"""A racing game on an emulator, as a Gymnasium environment."""

import contextlib
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium
import numpy as np

from actors.emulators.base import Emulator, EmulatorLost, Values
from actors.games.environment import Environment, Frame
from actors.games.racing.driver import Driver
from actors.games.racing.frames import draw_gauges, preprocess
from actors.games.racing.game_file import Game
from actors.games.racing.progress import Progress
from actors.games.racing.referee import Referee
from actors.games.racing.starts import LAP_SHARES, Rotation, Starts
from hotlap_core.config.settings import RewardName
from hotlap_core.errors import UserError, match_name, unknown
from hotlap_core.records import Race, RaceMap

OPENING_STEPS = 8
"""Random actions off the grid. Without them every race of one policy would be the same race."""
_TRAIL_POINT = operator.itemgetter("x", "y", "speed", "power")


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    for name in options.keys() - {"track", "start"}:
        raise unknown("reset option", str(name), ("track", "start"))
    if "start" in options and "track" not in options:
        raise UserError("The reset option 'start' needs a 'track' beside it.")
    if options.get("start", 0) not in range(1 + len(LAP_SHARES)):
        raise UserError(f"The reset option 'start' is from 0, the grid, to {len(LAP_SHARES)}.")
    return options


class RacingEnv(Environment):
    """Episodes rotate over the training tracks and their starts, under the training rules.

    `reset(options={"track": NAME})` begins a whole race from the grid instead, or from `"start"`.
    An episode's last step gives its `Race` as `info["race"]`. After a call has raised
    EmulatorLost, the next reset starts a new emulator.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012 (Gymnasium's own)
    video_frames_per_second = 30
    progress: Progress
    values: Values
    trail: list[tuple[int, int, int, int]]
    """The episode's x, y, speed and power, at its start and after each step."""

    def __init__(
        self,
        game: Game,
        open_emulator: Callable[[], Emulator],
        reward: RewardName,
        render_mode: str | None = None,
        action_names: Sequence[str] = (),
        gauges: bool = False,
    ) -> None:
        self.game, self.frames_per_step = game, game.rules.frames_per_step
        self.render_mode = render_mode
        self.action_names = list(action_names or game.actions)
        self.step_limit, self.evaluation_round = game.rules.step_limit, game.training_tracks
        self._buttons = [game.all_actions[name] for name in self.action_names]
        self._gauges = game.gauges if gauges else {}
        shape = (game.view.height, game.view.width)
        self.observation_space = gymnasium.spaces.Box(0, 255, shape, np.uint8)
        self.action_space = gymnasium.spaces.Discrete(len(self._buttons))  # type: ignore[assignment]
        self._open_emulator = open_emulator
        self._power_on()
        self._reward = reward
        self._rotation = Rotation(game.training_tracks)

    def _power_on(self) -> None:
        self._emulator = self._open_emulator()
        self._lost = False
        self.starts = Starts(self.game, self._emulator)

    @contextlib.contextmanager
    def _noting_loss(self) -> Iterator[None]:
        try:
            yield
        except EmulatorLost:
            self._lost = True
            self._emulator.close()
            raise

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Frame, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._rotation = Rotation(self.game.training_tracks, seed)
        options = _checked(options or {})
        self._training = training = "track" not in options
        if training:
            self._track, number = self._rotation.next_start()
        else:
            self._track = match_name("track", options["track"], self.game.tracks)
            number = options.get("start", 0)
        with self._noting_loss():
            if self._lost:
                self._power_on()
            self._start, start, line = self.starts.find(self._track, number)
            self._emulator.load(start.state)
            # Loading a state does not bring back its picture.
            self._picture, self.values = self._emulator.hold((), 1)
        self.progress = Progress(line, self.game.rules, self.values)
        self._referee = Referee(self.game.rules, self.progress, self._reward, self.values, training)
        self.trail = [_TRAIL_POINT(self.values)]
        info = {"track": self._track, "start": self._start}
        return self._frame(), info

    def _frame(self) -> Frame:
        frame = preprocess(self._picture, self.game.view)
        draw_gauges(frame, self._gauges, self.values)
        return frame

    def begin_evaluation(self, track: str | None, seeds: Sequence[int]) -> tuple[Frame, list[int]]:
        actions = np.random.default_rng(seeds).integers(len(self._buttons), size=OPENING_STEPS)
        return self.reset(options={"track": track})[0], actions.tolist()

    def step(self, action: int) -> tuple[Frame, float, bool, bool, dict[str, Any]]:
        frames = self.frames_per_step
        with self._noting_loss():
            while frames:
                held = (
                    min(frames, 60 // self.video_frames_per_second) if self.on_picture else frames
                )
                self._picture, self.values = self._emulator.hold(self._buttons[action], held)
                frames -= held
                if self.on_picture:
                    self.on_picture(self._picture)
        if self._training:
            self._rotation.count_step(self._track)
        self.trail.append(_TRAIL_POINT(self.values))
        reward, terminated, truncated = self._referee.judge(self.values)
        info = {"race": self.episode()} if terminated or truncated else {}
        return self._frame(), reward, terminated, truncated, info

    def scripted_actions(self) -> Iterator[int]:
        """What the scripted driver would do at each step, for the rest of this episode."""
        driver = Driver(self.game, self._track, self.action_names)
        while True:
            yield self.action_names.index(driver.choose(self.progress, self.values))

    def episode(self) -> Race:
        return self._referee.episode(self._track, self._start)

    def race_map(self) -> RaceMap:
        line = self.progress.line
        return RaceMap(
            race=self.episode(),
            centre=[(point.real, point.imag) for point in line.points],
            branch=[(each.real, each.imag) for each in line.branch.points] if line.branch else None,
            top_speed=self.game.rules.top_speed,
            trail=self.trail,
        )

    def render(self) -> Any:
        return self._picture.copy() if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        self._emulator.close()
