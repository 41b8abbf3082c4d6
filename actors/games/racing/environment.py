"""A racing game on an emulator, as a Gymnasium environment."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from actors.emulators.base import Emulator, EmulatorLost, Values
from actors.games.environment import Environment, Observation
from actors.games.racing.centre_line import CentreLine
from actors.games.racing.driver import Driver
from actors.games.racing.frames import draw_gauges, preprocess
from actors.games.racing.game_file import Game, Press
from actors.games.racing.progress import Progress
from actors.games.racing.ram_inputs import RamInputs, mirror_signs
from actors.games.racing.referee import Referee
from actors.games.racing.reward_function import RewardFunction
from actors.games.racing.starts import LAP_SHARES, Rotation, Starts
from hotlap_core.errors import UserError, match_name, unknown
from hotlap_core.records import Race, RaceMap

OPENING_STEPS = 8
"""Random actions off the grid. Without them every race of one policy would be the same race."""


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
    """As in RaceMap."""

    def __init__(
        self,
        game: Game,
        open_emulator: Callable[[], Emulator],
        reward: str,
        render_mode: str | None = None,
        action_names: Sequence[str] = (),
        gauges: bool = False,
        inputs: str = "pixels",
    ) -> None:
        self.game, self.frames_per_step = game, game.rules.frames_per_step
        self.render_mode = render_mode
        self.action_names = list(action_names or game.actions)
        self.step_limit, self.evaluation_round = game.rules.step_limit, game.training_tracks
        self._buttons = [game.all_actions[name] for name in self.action_names]
        self._gauges = game.gauges if gauges else {}
        self._inputs, self._reward = inputs, RewardFunction(reward, game.rules)
        picture = spaces.Box(0, 255, (game.view.height, game.view.width), np.uint8)
        vector = spaces.Box(-np.inf, np.inf, (len(mirror_signs(game)),), np.float32)
        both = spaces.Dict(picture=picture, vector=vector)
        self.observation_space = (
            picture if inputs == "pixels" else vector if inputs == "ram" else both
        )
        self.action_space = spaces.Discrete(len(self._buttons))  # type: ignore[assignment]
        self._open_emulator = open_emulator
        self._power_on()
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
    ) -> tuple[Observation, dict[str, Any]]:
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
        return self._begin(line, training), {"track": self._track, "start": self._start}

    def _begin(self, line: CentreLine, training: bool) -> Observation:
        self.progress = Progress(line, self.game.rules, self.values)
        self._referee = Referee(self.game.rules, self.progress, self._reward, self.values, training)
        self._ram_inputs = RamInputs(self.game, self.progress)
        self.trail = [self._trail_point()]
        return self._observation()

    def begin_here(self, track: str, line: CentreLine) -> Observation:
        """As `reset` to a whole race, for a car that `press` has brought to the grid."""
        self._track, self._start, self._training = track, 0, False
        return self._begin(line, training=False)

    def press(self, presses: Iterable[Press]) -> None:
        """Any buttons, for any frames. With `judge`, it makes a step of a recording."""
        for press in presses:
            self._picture, self.values = self._emulator.hold(press.buttons, press.frames or 1)

    def _trail_point(self) -> tuple[int, int, int, int]:
        values = self.values
        return (
            values["x"],
            values["y"],
            values["speed"],
            values.get("power", -self._referee.collisions),
        )

    def _observation(self) -> Observation:
        if self._inputs == "ram":
            return self._ram_inputs.read(self.values)
        frame = preprocess(self._picture, self.game.view)
        draw_gauges(frame, self._gauges, self.values)
        if self._inputs == "pixels":
            return frame
        return {"picture": frame, "vector": self._ram_inputs.read(self.values)}

    def begin_evaluation(
        self, track: str | None, seeds: Sequence[int]
    ) -> tuple[Observation, list[int]]:
        actions = np.random.default_rng(seeds).integers(len(self._buttons), size=OPENING_STEPS)
        return self.reset(options={"track": track})[0], actions.tolist()

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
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
        return self.judge()

    def judge(self) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Ends a step whose frames have been played."""
        if self._training:
            self._rotation.count_step(self._track)
        self.trail.append(self._trail_point())
        reward, terminated, truncated = self._referee.judge(self.values)
        info = {"race": self.episode()} if terminated or truncated else {}
        return self._observation(), reward, terminated, truncated, info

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
