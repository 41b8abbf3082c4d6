"""A racing game on an emulator, as a Gymnasium environment."""

import contextlib
import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from actors.emulators.base import Emulator, EmulatorLost, Picture, Values
from actors.games.environment import Environment, Observation
from actors.games.racing.centre_line import CentreLine
from actors.games.racing.driver import Driver
from actors.games.racing.frames import draw_gauges, preprocess
from actors.games.racing.game_clock import FRAMES_PER_SECOND
from actors.games.racing.game_file import Game
from actors.games.racing.progress import Progress
from actors.games.racing.ram_inputs import RamInputs, mirror_signs
from actors.games.racing.referee import Referee
from actors.games.racing.reward_function import RewardFunction
from actors.games.racing.starts import LAP_SHARES, Rotation, Starts
from actors.games.racing.stopwatch import Stopwatch
from actors.games.racing.tapes import Held, Tape, held
from actors.games.racing.trouble_spots import TroubleSpots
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


class Moment(NamedTuple):
    state: object
    values: Values
    progress: Progress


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
    picture: Picture
    stopwatch: Stopwatch
    tape: Tape
    """Of this episode."""
    buttons: Held = ()
    """Those of the last frame."""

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
        self.action_buttons = [held(game.all_actions[name]) for name in self.action_names]
        self._gauges = game.gauges if gauges else {}
        self._inputs, self._reward = inputs, RewardFunction(reward, game.rules)
        picture = spaces.Box(0, 255, (game.view.height, game.view.width), np.uint8)
        vector = spaces.Box(-np.inf, np.inf, (len(mirror_signs(game)),), np.float32)
        both = spaces.Dict(picture=picture, vector=vector)
        self.observation_space = (
            picture if inputs == "pixels" else vector if inputs == "ram" else both
        )
        self.action_space = spaces.Discrete(len(self.action_buttons))  # type: ignore[assignment]
        self._open_emulator = open_emulator
        self._open()
        self._trouble: dict[str, TroubleSpots] = {}
        self._rotation = Rotation(game.training_tracks)

    def _open(self) -> None:
        self._emulator = self._open_emulator()
        self._lost = self._is_timing = False
        self._frames_held = 0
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
                self._open()
            self._start, start, line = self.starts.find(self._track, number)
            self._emulator.load(start.state)
            # Loading a state does not bring back its picture.
            self.picture, self.values = self._emulator.hold((), 1)
        self._begin(Progress(line, self.game.rules, self.values))
        return self._observation(), {"track": self._track, "start": self._start}

    def _begin(self, progress: Progress) -> None:
        self._referee = Referee(
            self.game.rules, progress, self._reward, self.values, self._training
        )
        self.progress, self.stopwatch, self._is_timing = progress, self._referee.stopwatch, True
        self._ram_inputs = RamInputs(self.game, progress)
        self.trail, self._distances, self.tape = [self._trail_point()], [progress.distance], []

    def power_on(self) -> None:
        """Outside any race. `hold` goes on from here."""
        self.starts.menus.power_on()
        self._is_timing = False

    def load_grid(self, track: str) -> None:
        """Outside any race, for a track that has no centre line to referee one by."""
        self._emulator.load(self.starts.grid(track).state)
        self._is_timing = False
        self.hold((), 1)

    def begin_here(self, track: str, line: CentreLine) -> Observation:
        """As `reset` to a whole race, for a car that `hold` has brought to the grid."""
        self._track, self._start, self._training = track, 0, False
        self._begin(Progress(line, self.game.rules, self.values))
        return self._observation()

    def save(self) -> Moment:
        return Moment(self._emulator.save(), self.values, copy.copy(self.progress))

    def load(self, moment: Moment) -> None:
        """The race goes on from there as a new episode, which has no picture until `hold`."""
        self._emulator.load(moment.state)
        self.values = moment.values
        self._begin(copy.copy(moment.progress))

    def hold(self, buttons: Held, frames: int) -> None:
        """Any buttons, for any frames. `judge` ends a step of these."""
        self.buttons, period = buttons, FRAMES_PER_SECOND // self.video_frames_per_second
        if self._is_timing:
            self.tape += [buttons] * frames
        is_near_line = self._is_timing and not self._start and self.stopwatch.is_near_line
        with self._noting_loss():
            while frames:
                unfilmed = period - self._frames_held % period if self.on_picture else frames
                count = 1 if is_near_line else min(frames, unfilmed)
                self.picture, self.values = self._emulator.hold(buttons, count)
                frames, self._frames_held = frames - count, self._frames_held + count
                if self._is_timing:
                    self.stopwatch.tick(count, self.values)
                if self.on_picture and count == unfilmed:
                    self.on_picture(self.picture)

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
        frame = preprocess(self.picture, self.game.view)
        draw_gauges(frame, self._gauges, self.values)
        if self._inputs == "pixels":
            return frame
        return {"picture": frame, "vector": self._ram_inputs.read(self.values)}

    def begin_evaluation(
        self, track: str | None, seeds: Sequence[int]
    ) -> tuple[Observation, list[int]]:
        steps = OPENING_STEPS if seeds else 0
        actions = np.random.default_rng(seeds).integers(len(self.action_buttons), size=steps)
        return self.reset(options={"track": track})[0], actions.tolist()

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        self.hold(self.action_buttons[action], self.frames_per_step)
        return self.judge()

    def judge(self) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Ends a step whose frames have been played."""
        if self._training:
            self._rotation.count_step(self._track)
        self.trail.append(self._trail_point())
        reward, terminated, truncated = self._referee.judge(self.values)
        self._distances.append(self.progress.distance)
        if self._training and (terminated or truncated):
            self._note_ending()
        info = {"race": self.episode()} if terminated or truncated else {}
        return self._observation(), reward, terminated, truncated, info

    def _note_ending(self) -> None:
        step = self.game.rules.top_step_units
        spots = self._trouble.setdefault(
            self._track, TroubleSpots(self.progress.line.length / step)
        )
        spots.note_driven(self._distances[0] / step, furthest := max(self._distances) / step)
        if not self.stopwatch.is_finished:
            spots.note_failure(furthest)

    @property
    def is_near_trouble(self) -> bool:
        spots = self._trouble.get(self._track)
        return bool(
            spots and spots.is_near(self.progress.distance / self.game.rules.top_step_units)
        )

    def scripted_actions(self) -> Iterator[int]:
        """What the scripted driver would do at each step, for the rest of this episode."""
        driver = Driver(self.game, self._track, self.action_names)
        while True:
            yield self.action_names.index(driver.choose(self.progress, self.values))

    def scripted_race(self, track: str) -> RaceMap:
        """With every action of the game, whichever this environment has."""
        self.reset(options={"track": track})
        driver, is_over = Driver(self.game, track, self.game.all_actions), False
        while not is_over:
            name = driver.choose(self.progress, self.values)
            self.hold(held(self.game.all_actions[name]), self.frames_per_step)
            is_over = "race" in self.judge()[-1]
        return self.race_map()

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
            laps=[round(each / line.length, 5) for each in self._distances],
            frames_per_step=self.frames_per_step,
        )

    def tape_to_grid(self, track: str) -> Tape:
        """From power-on to where `reset` leaves a race on that track."""
        if (tape := self.starts.grid(track).tape) is None:
            raise UserError(
                f"{track} starts from a save state, and a movie must start from power-on. "
                "A start saved in `hotlap play` does."
            )
        return [*tape, ()]

    def render(self) -> Any:
        return self.picture.copy() if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        self._emulator.close()
