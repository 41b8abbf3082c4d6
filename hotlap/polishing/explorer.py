"""Tries the next step of many races, each from its save state.

A race so far is a route: a byte for each frame, which numbers the action held. States are only a
cache, since any can be played again from its route. So an explorer may be lost.
"""

import bisect
import cmath
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from actors.games.racing.centre_line import degrees_right, position
from actors.games.racing.environment import Moment, RacingEnv
from actors.games.racing.game_file import Game
from actors.games.racing.tapes import Held, held, holds_in, nearest_action
from actors.policy import Memory, Policy

MOVES = 3
"""Tried from each state. A wider beam is worth more than more moves."""
_AIM_STEPS = range(6, 19)
"""How far ahead the point may be that races are ranked by."""
_MOST_CUT_STEPS = 1.5
_COASTING_SHARE = 0.3
_SPLIT_SHARE = 0.3
# What these are worth, in frames.
_TOP_SPEED_FRAMES, _FULL_POWER_FRAMES = 60, 100
_CELL_STEPS, _CELL_DEGREES = 0.5, 15
_KEPT_EVERY_STEPS, _RECENT_STEPS, _OLD_EVERY_STEPS = 8, 64, 64


class Branch(NamedTuple):
    route: bytes
    lead_frames: float
    """How far ahead it is, for its place, speed and power. Only differences mean anything."""
    value: float
    """The policy's, which foresees the next bend."""
    cell: tuple[int, ...]
    """Branches in one cell are alike."""
    distance: float
    is_hurt: bool
    is_finished: bool
    """Then the route ends on the finishing frame."""


class State(NamedTuple):
    moment: Moment
    memory: Memory
    preferred: int


def all_buttons(game: Game) -> list[Held]:
    """The actions that a route numbers: the full controls, whichever the policy has."""
    return [held(each) for each in game.all_actions.values()][:256]


class Explorer:
    def __init__(self, race: RacingEnv, policy: Policy, track: str) -> None:
        self._race, self._policy, self._step = race, policy, race.frames_per_step
        self._buttons = all_buttons(race.game)
        self._names = list(race.game.all_actions)[: len(self._buttons)]
        self._from_policy = [nearest_action([each], self._buttons) for each in race.action_buttons]
        policy.begin(race.reset(options={"track": track})[0])
        self._states: dict[bytes, State] = {}
        self._keep(b"")

    def _keep(self, route: bytes) -> float:
        """Stores the present state as this route's, and returns its value."""
        q_values = self._policy.q_values()
        preferred = self._from_policy[int(q_values.argmax())]
        self._states[route] = State(self._race.save(), self._policy.memory(), preferred)
        return float(q_values.max())

    def _play(self, state: State, move: bytes) -> bool:
        """Returns whether the race is over."""
        race, step = self._race, [self._buttons[each] for each in move]
        race.load(state.moment)
        for buttons, frames in holds_in(step):
            race.hold(buttons, frames)
        observation, _, is_over, *_ = race.judge()
        self._policy.recall(state.memory)
        self._policy.observe(nearest_action(step, race.action_buttons), observation)
        return is_over

    def _state(self, route: bytes) -> State:
        known = next(n for n in range(len(route), -1, -self._step) if route[:n] in self._states)
        for end in range(known + self._step, len(route) + 1, self._step):
            self._play(self._states[before := route[: end - self._step]], route[len(before) : end])
            self._keep(route[:end])
            if len(before) > known and len(before) % (_OLD_EVERY_STEPS * self._step):
                del self._states[before]
        return self._states[route]

    def _moves(self, route: bytes, state: State, random: np.random.Generator) -> list[bytes]:
        """Going on as before is always one, since a bend takes many steps of one action."""
        wishes, values = random.random(len(self._buttons)), state.moment.values
        last = route[-1] if route else state.preferred
        wishes[state.preferred] += 0.25
        wishes[last] += 1
        can_boost = values.get("boosts", 1) and not values.get("boost_frames")
        for name, is_useful in (("boost", can_boost), ("land", values.get("airborne", 1))):
            if name in self._names:
                wishes[self._names.index(name)] += 0.5 if is_useful else -math.inf
        moves = []
        for action in np.argsort(-wishes)[:MOVES].tolist():
            delay = int(random.integers(self._step)) if random.random() < _SPLIT_SHARE else 0
            moves.append(bytes([last] * delay + [action] * (self._step - delay)))
        return moves

    def _aim_steps(self, distance: float) -> int:
        """As far as a straight line keeps near the road: far on a straight, and less in a bend."""
        line, step = self._race.progress.line, self._race.game.rules.top_step_units
        here = line.point(distance)
        for steps in _AIM_STEPS:
            there, middle = (line.point(distance + share * steps * step) for share in (1, 0.5))
            if abs(middle - (here + there) / 2) > _MOST_CUT_STEPS * step:
                break
        return steps

    def _lead_frames(self, leader_distance: float, aim_steps: int) -> float:
        """By a straight line to a point ahead, which credits a wide entry and a tight apex."""
        race, rules = self._race, self._race.game.rules
        progress, speed = race.progress, race.values["speed"] / rules.top_speed
        aim = aim_steps * rules.top_step_units
        course = cmath.rect(1, cmath.phase(progress.path + progress.nose))
        coasted = position(race.values) + course * speed * _COASTING_SHARE * aim
        # A straight line from far behind would pass through walls.
        ahead = min(behind := leader_distance + aim - progress.distance, 2 * aim)
        gap = abs(progress.ahead(ahead) - coasted) + behind - ahead
        worth = _TOP_SPEED_FRAMES * speed + _FULL_POWER_FRAMES * rules.power_share(race.values)
        return worth - self._step * gap / rules.top_step_units

    def _cell(self) -> tuple[int, ...]:
        progress, values = self._race.progress, self._race.values
        step = self._race.game.rules.top_step_units
        road = progress.ahead(step) - progress.ahead(-step)
        across = ((position(values) - progress.ahead(0)) * road.conjugate()).imag / (abs(road) or 1)
        facing = round(degrees_right(road, progress.nose) / _CELL_DEGREES)
        return math.floor(across / (_CELL_STEPS * step)), facing, values.get("boosts", 0)

    def _forget(self, beam: Sequence[bytes]) -> None:
        """Some ancestors stay, for a route that comes over from another explorer."""
        ordered = sorted(beam)

        def is_wanted(route: bytes) -> bool:
            age, at = (len(beam[0]) - len(route)) // self._step, bisect.bisect_left(ordered, route)
            every = _KEPT_EVERY_STEPS if age < _RECENT_STEPS else _OLD_EVERY_STEPS
            is_ancestor = at < len(ordered) and ordered[at].startswith(route)
            return is_ancestor and not (age and len(route) % (every * self._step))

        self._states = {route: each for route, each in self._states.items() if is_wanted(route)}

    def states_of(self, routes: Sequence[bytes]) -> dict[bytes, State]:
        return {route: self._states[route] for route in routes if route in self._states}

    def adopt(self, states: dict[bytes, State]) -> None:
        """From an explorer with the same emulator core. It saves playing those routes again."""
        self._states |= states

    def expand(
        self,
        beam: Sequence[bytes],
        share: Sequence[int],
        leader_distance: float,
        seed: Sequence[int],
    ) -> list[Branch]:
        """The branches that survive, of those routes of the beam that `share` numbers."""
        self._forget(beam)
        race, branches, aim_steps = self._race, [], self._aim_steps(leader_distance)
        for number in share:
            state, random = self._state(beam[number]), np.random.default_rng([*seed, number])
            for move in self._moves(beam[number], state, random):
                is_over, is_finished = self._play(state, move), race.stopwatch.is_finished
                if is_over and not is_finished:
                    continue
                route = beam[number] + move[: race.stopwatch.now.frames]
                is_hurt = race.trail[-1][3] < race.trail[0][3] or race.progress.set_back
                lead, value, cell = (
                    self._lead_frames(leader_distance, aim_steps),
                    self._keep(route),
                    self._cell(),
                )
                distance = race.progress.distance
                branches.append(Branch(route, lead, value, cell, distance, is_hurt, is_finished))
        return branches
