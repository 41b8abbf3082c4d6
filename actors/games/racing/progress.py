"""How far a car has come along the track. Everything that needs that figure takes it from here."""

import math

from actors.emulators.base import Values
from actors.games.racing.centre_line import CentreLine, direction, position
from actors.games.racing.game_file import Rules

MOST_GAIN = 4.0
"""Distance along the centre line for each unit that the car moves, as inside a tight bend."""
_TELEPORT_STEPS = 4.0
_CRAWL_STEPS = 0.1
"""Positions are whole numbers, so a slower car's motion says little of its direction."""
_GRID_SHARE = 0.9
"""With no lap counter, a car that starts further round than this has yet to cross the line."""


class Progress:
    """Call `update` once a step.

    It counts the laps itself, as the car's place wraps round. A game's lap and its waypoint
    change on different frames, so at the line their sum is out by a whole lap.
    """

    off_centre: float
    moved = 0.0
    """In the last step, in a straight line."""
    set_back = False
    """Whether the game, and not the driver, moved the car in the last step."""

    def __init__(self, line: CentreLine, rules: Rules, values: Values) -> None:
        self.line, self._rules = line, rules
        self._teleport = _TELEPORT_STEPS * rules.top_step_units
        self._segment = line.nearest_segment(position(values))
        in_lap = self._locate(values)
        lap = -1 if in_lap > _GRID_SHARE * line.length else 0
        lap = values.get("lap", lap) if line.is_the_games else lap
        # The last waypoint can lie behind the grid, as well as ahead of it.
        self.distance = (
            math.remainder(in_lap, line.length) if lap < 0 else lap * line.length + in_lap
        )
        """Along the main line, counting laps. It never changes much faster than the car moves."""
        self.measured = self.distance
        """The same before that limit, which hides faults that `hotlap check` must see."""
        self._values, self._motion = values, self.ahead(rules.top_step_units) - self.ahead(0)

    def _locate(self, values: Values) -> float:
        """The distance into the lap, from whichever side of a fork the car is nearer to."""
        self._position, self.off_centre = position(values), math.inf
        near = values.get("checkpoint", self._segment) if self.line.is_the_games else self._segment
        for side in filter(None, (self.line, self.line.branch)):
            place = side.locate(self._position, near)
            along = side.distance(place)
            if (off_centre := abs(self._position - side.point(along))) < self.off_centre:
                self.off_centre, self._side, self._along, nearest = off_centre, side, along, place
        self._segment = nearest.segment
        return self.line.distance(nearest)

    def update(self, values: Values) -> None:
        motion = position(values) - self._position
        self._values, self.moved = values, abs(motion)
        if self.moved > self._teleport:
            self._segment = self.line.nearest_segment(position(values))
        elif self.moved > _CRAWL_STEPS * self._rules.top_step_units:
            self._motion = motion
        change = math.remainder(self._locate(values) - self.distance, self.line.length)
        self.measured = self.distance + change
        self.set_back = bool(values.get("set_back")) or self.moved > self._teleport
        if self.set_back and change < 0:
            self.distance += change
        elif not values.get("set_back"):
            # Where gates cross, a car passes several at once. It is paid for them as it moves on.
            self.distance += math.copysign(min(abs(change), MOST_GAIN * self.moved), change)

    def _direction(self, *variables: str) -> complex:
        for name in variables:
            if name in self._values:
                return direction(self._values[name], self._rules)
        return self._motion / (abs(self._motion) or 1)

    @property
    def path(self) -> complex:
        """The way that the car moves. Without a variable for it, the way that it last moved."""
        return self._direction("travel_heading")

    @property
    def nose(self) -> complex:
        return self._direction("heading", "travel_heading")

    def ahead(self, units: float) -> complex:
        """The centre of the road that far on, keeping to the car's side of a fork."""
        return self._side.point(self._along + units)
