"""Finds the races in buttons from power-on, whoever pressed them."""

import contextlib
from collections.abc import Iterable
from typing import NamedTuple

from actors.emulators.base import Values
from actors.games.racing.centre_line import CentreLine, position
from actors.games.racing.environment import RacingEnv
from actors.games.racing.menus import matches
from actors.games.racing.tapes import MOST_FRAMES, Held, Tape
from hotlap_core.errors import UserError


class _Grid(NamedTuple):
    place: complex
    line: CentreLine
    tape: Tape | None


class Marshal:
    """Plays a frame at a time. When the car comes to a track's grid, it begins a race there."""

    def __init__(self, race: RacingEnv, tracks: Iterable[str]) -> None:
        self._race, game = race, race.game
        awaited = game.menu[-1].until if game.menu else None
        in_a_race = (awaited if isinstance(awaited, dict) else {}) | game.arrival.required
        self._signs = {name: in_a_race | game.tracks[name].select for name in tracks}
        self._grids: dict[str, _Grid | None] = {}
        self.power_on()

    def power_on(self) -> None:
        self._race.power_on()
        self.tape: Tape = []
        """It stops growing just past MOST_FRAMES."""
        self.track: str | None = None
        """Of the latest race."""
        self.is_racing = False
        self._last: Values | None = None
        self._arriving: tuple[str, CentreLine] | None = None

    def go_to_grid(self, track: str) -> bool:
        """Returns whether `tape` leads there, which it cannot if the track loads a save state."""
        self.power_on()
        tape = self._race.starts.grid(track).tape
        try:
            self._race.reset(options={"track": track})
        except UserError:  # it has no centre line yet, and a lap driven here can give it one
            self._race.load_grid(track)
        else:
            self.track, self.is_racing = track, True
        self.tape, self._last = [*(tape or ()), ()], self._race.values
        return tape is not None

    def _grid(self, track: str) -> _Grid | None:
        """Going through the menus takes a while, so only for a track that the RAM hints at."""
        if track not in self._grids:
            self._grids[track], starts = None, self._race.starts
            with contextlib.suppress(UserError), starts.aside():
                _, grid, line = starts.find(track, 0)
                self._grids[track] = _Grid(starts.grid_place(track), line, grid.tape)
        return self._grids[track]

    def _arrival(self, values: Values) -> tuple[str, CentreLine] | None:
        """A car that drives over a grid, or waits on it, does not arrive there."""
        near, last, found = self._race.game.rules.top_step_units, self._last, None
        for track, signs in self._signs.items():
            if matches(values, signs) and (grid := self._grid(track)):
                if self.tape == grid.tape:
                    return track, grid.line
                goes_on = last and matches(last, signs)
                is_new = not (last and goes_on) or abs(position(last) - grid.place) > 4 * near
                if is_new and abs(position(values) - grid.place) < near:
                    found = found or (track, grid.line)
        return found

    def play(self, buttons: Held) -> None:
        race = self._race
        race.hold(buttons, 1)
        if len(self.tape) <= MOST_FRAMES:
            self.tape.append(buttons)
        # As in `reset`, a race's frames are counted from one after the grid's.
        if self._arriving:
            race.begin_here(*self._arriving)
            self.track, self.is_racing = self._arriving[0], True
        elif self.is_racing:
            stopwatch = race.stopwatch
            if stopwatch.is_finished or stopwatch.now.frames % race.frames_per_step == 0:
                self.is_racing = not race.judge()[2]  # a person may take as long as they like
        self._arriving, self._last = self._arrival(race.values), race.values
