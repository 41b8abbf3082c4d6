"""A re-creation of Udacity's Banana Collector. docs/banana.md says which constants are guesses.

Points are x + iy, seen from above, and angles grow to the left.
"""

import cmath
import math
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from hotlap_core.errors import UserError

EPISODE_STEPS = 300
SOLVED_SCORE = 13.0
FORWARD, BACKWARD, LEFT, RIGHT = range(4)
YELLOW, WALL, BLUE, NOTHING, DISTANCE = range(5)
"""The five values of a ray."""
RAY_DEGREES = (20, 90, 160, 45, 135, 70, 110)
"""90 is ahead, and 0 is to the right."""
RAY_LENGTH = 50.0
WALL_AT = 49.5
TURN_DEGREES = 30.0
_SPAWN_AT = 45.0
_BANANAS_OF_A_COLOUR = 25
_AGENT_RADIUS = _RAY_RADIUS = 0.5
# A banana is a box of 1.1 by 2.9 that lies any way round. This circle has its mean width.
_BANANA_RADIUS = (1.1 + 2.9) / math.pi
_REACH = _BANANA_RADIUS + _AGENT_RADIUS

_TICKS, _TICK_SECONDS = 5, 0.02
_PUSH, _DRAG, _BRAKE, _BRAKE_ABOVE = 2.0, 0.99, 0.85, 5.0
_GROUND_LOSS = 0.235
# The agent is dropped into the arena. It meets no friction until it lands, and then a jolt of it.
_LANDING_TICK, _LANDING_LOSS = 40, 1.2276

_RAYS = np.exp(1j * np.radians(np.array(RAY_DEGREES) - 90))
_SEEN = np.eye(5, dtype=np.float32)
_PIXELS_A_UNIT = 6
_COLOURS = {YELLOW: "#f2c718", WALL: "#77808c", BLUE: "#3f7fe8", NOTHING: "#39404a"}


class Banana(gymnasium.Env[NDArray[np.float32], int]):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012 (Gymnasium's own)

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        low = np.array([0] * 5 * len(_RAYS) + [-np.inf] * 2, np.float32)
        self.observation_space = gymnasium.spaces.Box(low, np.where(low, -low, 1), dtype=np.float32)
        self.action_space = gymnasium.spaces.Discrete(4)  # type: ignore[assignment]
        self.colours = np.repeat([YELLOW, BLUE], _BANANAS_OF_A_COLOUR)

    def _places(self, count: int) -> NDArray[np.complex128]:
        return self.np_random.uniform(-_SPAWN_AT, _SPAWN_AT, 2 * count).view(np.complex128)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        if options:
            raise UserError(f"Banana takes no reset options, and was given {list(options)}.")
        super().reset(seed=seed)
        self.bananas = self._places(len(self.colours))
        self.position, self.velocity = complex(self._places(1)[0]), 0j
        self.heading = cmath.rect(1, math.radians(self.np_random.integers(360)))
        self._ticks = 0
        return self._observe(), {}

    def _tick(self, action: int) -> None:
        velocity = self.velocity
        if abs(velocity) > _BRAKE_ABOVE:
            velocity *= _BRAKE
        if action <= BACKWARD:
            velocity += self.heading * (_PUSH if action == FORWARD else -_PUSH)
        else:
            degrees = TURN_DEGREES / _TICKS * (1 if action == LEFT else -1)
            self.heading *= cmath.rect(1, math.radians(degrees))
        velocity *= _DRAG
        if self._ticks >= _LANDING_TICK and velocity:
            loss = _LANDING_LOSS if self._ticks == _LANDING_TICK else _GROUND_LOSS
            velocity *= max(0.0, 1 - loss / abs(velocity))
        self._ticks += 1
        moved, edge = self.position + velocity * _TICK_SECONDS, WALL_AT - _AGENT_RADIUS
        if abs(moved.real) > edge:
            moved, velocity = (
                complex(math.copysign(edge, moved.real), moved.imag),
                1j * velocity.imag,
            )
        if abs(moved.imag) > edge:
            moved, velocity = complex(moved.real, math.copysign(edge, moved.imag)), velocity.real
        self.position, self.velocity = moved, velocity

    def step(self, action: int) -> tuple[NDArray[np.float32], float, bool, bool, dict[str, Any]]:
        for _ in range(_TICKS):
            self._tick(action)
        reward = 0.0
        for eaten in np.flatnonzero(abs(self.bananas - self.position) < _REACH):
            reward += 1.0 if self.colours[eaten] == YELLOW else -1.0
            self.bananas[eaten] = self._places(1)[0]
        return self._observe(), reward, False, self._ticks >= EPISODE_STEPS * _TICKS, {}

    def _cast_rays(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """What each ray meets first, and how far away. A ray is a sphere that is swept along."""
        rays = self.heading * _RAYS
        # In a ray's own frame, a banana is at (along, aside).
        seen = rays.conjugate()[:, None] * (self.bananas - self.position)
        depths = (_BANANA_RADIUS + _RAY_RADIUS) ** 2 - seen.imag**2
        distances = seen.real - np.sqrt(abs(depths))
        distances[(depths < 0) | (distances < 0)] = np.inf
        nearest, to_bananas = distances.argmin(axis=1), distances.min(axis=1)
        parts = rays.view(np.float64).reshape(-1, 2)
        room = WALL_AT - _RAY_RADIUS - np.sign(parts) * (self.position.real, self.position.imag)
        to_walls = (room / (abs(parts) + 1e-12)).min(axis=1)
        met = np.where(to_bananas < to_walls, self.colours[nearest], WALL)
        lengths = np.minimum(to_bananas, to_walls)
        met[lengths > RAY_LENGTH] = NOTHING
        return met, lengths

    def _observe(self) -> NDArray[np.float32]:
        met, lengths = self._cast_rays()
        observation = np.empty(5 * len(_RAYS) + 2, np.float32)
        observation[:-2] = _SEEN[met].reshape(-1)
        observation[DISTANCE:-2:5] = (met != NOTHING) * lengths / RAY_LENGTH
        own_velocity = self.velocity * self.heading.conjugate()
        observation[-2:] = -own_velocity.imag, own_velocity.real
        return observation

    def render(self) -> Any:
        side = round(2 * (WALL_AT + 1) * _PIXELS_A_UNIT)
        image = Image.new("RGB", (side, side), _COLOURS[WALL])
        draw = ImageDraw.Draw(image)

        def pixel(point: complex) -> tuple[float, float]:
            return side / 2 + point.real * _PIXELS_A_UNIT, side / 2 - point.imag * _PIXELS_A_UNIT

        draw.rectangle([pixel(WALL_AT * (-1 + 1j)), pixel(WALL_AT * (1 - 1j))], "#1b1f24")
        for ray, met, length in zip(self.heading * _RAYS, *self._cast_rays(), strict=True):
            end = self.position + ray * min(length, RAY_LENGTH)
            draw.line([pixel(self.position), pixel(end)], _COLOURS[met])
        for place, colour in zip(self.bananas, self.colours, strict=True):
            draw.circle(pixel(place), _BANANA_RADIUS * _PIXELS_A_UNIT, _COLOURS[colour])
        corners = (1.8, -1 + 1j, -1 - 1j)
        draw.polygon([pixel(self.position + self.heading * each) for each in corners], "white")
        return np.array(image)
