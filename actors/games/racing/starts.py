"""Where episodes begin. A grid is reached by buttons from power-on, so it serves any emulator."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from actors.emulators.base import Emulator, Values
from actors.games.racing.centre_line import CentreLine, degrees_right, position
from actors.games.racing.driver import Driver, can_drive
from actors.games.racing.game_file import Game
from actors.games.racing.menus import Menus
from actors.games.racing.progress import Progress
from actors.games.racing.recorded_line import recorded_line
from actors.games.racing.start_files import is_start_file, read_start_file
from actors.games.racing.tapes import Tape, play_tape
from hotlap_core.errors import UserError

LAP_SHARES = (1 / 3, 2 / 3)
"""How far round the lap the starts after the grid lie."""
_LEAST_POWER_SHARE = 0.95
_FACING_DEGREES = 15
_FACING_FRAMES = 12


@dataclass(frozen=True)
class Start:
    state: object
    tape: Tape | None = None
    """From power-on to a grid. None for a later start, or for a track that loads a save state."""


class Rotation:
    """Takes each track's starts in turn, and gives the tracks equal shares of the steps.

    Equal shares of the episodes would starve the hardest track, whose episodes end soonest.
    """

    def __init__(self, tracks: list[str], first: int = 0) -> None:
        start, offset = divmod(first, len(tracks))
        self._steps = dict.fromkeys(tracks[offset:] + tracks[:offset], 0)
        self._episodes = dict.fromkeys(tracks, start)

    def count_step(self, track: str) -> None:
        self._steps[track] += 1

    def next_start(self) -> tuple[str, int]:
        track = min(self._steps, key=lambda each: (self._steps[each], self._episodes[each]))
        self._episodes[track] += 1
        return track, (self._episodes[track] - 1) % (1 + len(LAP_SHARES))


class Starts:
    """Finds each track's starts on one emulator, when they are first asked for."""

    def __init__(self, game: Game, emulator: Emulator) -> None:
        self._game = game
        self._emulator = emulator
        self.menus = Menus(game, emulator)
        self._grids: dict[str, tuple[Start, Values]] = {}
        self._lines: dict[str, CentreLine] = {}
        self._later: dict[str, list[Start]] = {}

    def find(self, track: str, number: int) -> tuple[int, Start, CentreLine]:
        """Start 0 is the grid. It also stands in for a start that the driver cannot reach."""
        grid = self.grid(track)
        if track not in self._lines:
            self._lines[track] = self._find_line(track)
        line = self._lines[track]
        if number and track not in self._later:
            self._later[track] = self._drive_on(track, grid, line)
        if 0 < number <= len(self._later.get(track, ())):
            return number, self._later[track][number - 1], line
        return 0, grid, line

    def grid(self, track: str) -> Start:
        if track not in self._grids:
            tape, values = self._reach_grid(track)
            self._grids[track] = Start(self._emulator.save(), tape), values
        return self._grids[track][0]

    def grid_place(self, track: str) -> complex:
        self.grid(track)
        return position(self._grids[track][1])

    @contextlib.contextmanager
    def aside(self) -> Iterator[None]:
        """Puts the emulator back as it was, after a search for starts."""
        state = self._emulator.save()
        try:
            yield
        finally:
            self._emulator.load(state)

    def recorded_tape(self, path: Path) -> Tape:
        """Leaves the emulator at power-on, where the tape begins."""
        if (saved := read_start_file(path)).game != self._game.name:
            raise UserError(f"{path} is a start for {saved.game}, not {self._game.name}.")
        self.menus.power_on()
        return saved.tape

    def _reach_grid(self, track: str) -> tuple[Tape | None, Values]:
        if not (path := self._game.tracks[track].state):
            return self.menus.reach(track)
        if not path.is_file():
            raise UserError(f"There is no save state at {path}.")
        if is_start_file(path):
            return (tape := self.recorded_tape(path)), play_tape(self._emulator, tape)
        self._emulator.load_file(path)
        return None, self._emulator.hold((), 1)[1]

    def _find_line(self, track: str) -> CentreLine:
        own, rules, (grid, values) = self._game.tracks[track], self._game.rules, self._grids[track]
        line: CentreLine | None = None
        fault = f"{track} has no centre line. Give it a line or a recorded_lap"
        if own.line:
            line = CentreLine.through([complex(*point) for point in own.line])
        elif path := own.recorded_lap:
            line = recorded_line(self._emulator, self.recorded_tape(path), position(values), rules)
            fault = (
                f"In {path} the car never comes round past the grid of {track}. Save it after a "
                "whole lap, or check x, y, top_speed and speed_per_unit_a_frame"
            )
        elif rules.checkpoints_x is not None:
            self._emulator.load(grid.state)
            line = CentreLine.read(self._emulator, rules, values)
            fault = (
                f"The waypoint tables of {track} are empty. Check that it starts in a race, and "
                "checkpoints_x, checkpoints_y and last_checkpoint"
            )
        if not (line and line.length):
            raise UserError(f"{fault} in the game file.")
        return line

    def _drive_on(self, track: str, grid: Start, line: CentreLine) -> list[Start]:
        game, rules = self._game, self._game.rules
        if not can_drive(game.all_actions):
            return []
        self._emulator.load(grid.state)
        _, values = self._emulator.hold((), 1)
        found: list[Start] = []
        progress, driver = Progress(line, rules, values), Driver(game, track, game.all_actions)
        first_distance = max(0.0, progress.distance)
        ahead = _FACING_FRAMES * rules.top_speed / rules.speed_per_unit_a_frame
        # A race has several laps, so a driver that needs this long for part of one is stuck.
        for _ in range(rules.step_limit // 4):
            buttons = game.all_actions[driver.choose(progress, values)]
            progress.update(values := self._emulator.hold(buttons, rules.frames_per_step)[1])
            if rules.power_share(values) < _LEAST_POWER_SHARE or values.get("collision"):
                break
            road = progress.ahead(ahead) - progress.ahead(0)
            off_degrees = abs(degrees_right(progress.nose, road))
            far_enough = progress.distance - first_distance >= LAP_SHARES[len(found)] * line.length
            if far_enough and off_degrees < _FACING_DEGREES and not values.get("airborne"):
                found.append(Start(self._emulator.save()))
                if len(found) == len(LAP_SHARES):
                    break
        return found
