"""racer-pro with no referee, and a way to put its car anywhere."""

import cmath
import math
from itertools import pairwise

from actors.emulators.base import Variable
from actors.games.racing.centre_line import degrees_right, direction, position
from actors.games.racing.game_loader import load_game
from cartridge.pro.checkpoints import UNITS_PER_PIXEL
from cartridge.pro.courses import COURSES
from tests.cartridge.console import BareConsole

GAME = load_game("racer-pro")
_BYTES = {
    "slip": 0x1D, "lagging": 0x40, "in_race": 0x50, "frame_count": 0x51, "machine": 0x52,
    "message": 0xB8, "minutes": 0xC0, "seconds": 0xC1, "hundredths": 0xC2, "ending": 0xC3,
    "road_direction": 0xC5, "ground_effects": 0xC7, "steering": 0xD5, "pit_phase": 0xF3,
    "reverse": 0x0B01, "edge_contact": 0x0CC0, "surface": 0x0D50, "car_state": 0x0D51,
    "laps_done": 0x0F53, "on_branch": 0x1130,
}  # fmt: skip
VARIABLES = GAME.variables | {name: Variable(address=at) for name, at in _BYTES.items()}
VARIABLES |= {
    "height": Variable(address=0x0BC0, type="u16"),
    "progress": Variable(address=0x1162, type="s16"),
    "spilt_frames": Variable(address=0x24),
}
# The cartridge's own variables, from which it derives F-Zero's.
_INNER = {"nose": 0x60, "travel": 0x62, "boosts": 0x0200}
EAST, SOUTH, WEST, NORTH = 90, 180, 270, 0


def patch_of(track, tile, number=0):
    """Its top left corner and its size, in pixels."""
    [course] = (each for each in COURSES if each.name == track)
    patch = [each for each in course.patches if each.tile == tile][number]
    return complex(patch.left, patch.top), complex(patch.width, patch.height)


class Console(BareConsole):
    def __init__(self, rom=None):
        super().__init__(GAME, VARIABLES, rom)

    def power_on(self):
        self.starts.menus.power_on()

    def ticks(self, buttons, count):
        """The variables after each of the game's own frames, which lag frames are not."""
        seen = []
        while len(seen) < count:
            if not self.hold(buttons)["lagging"]:
                seen.append(self.values)
        return seen

    def until(self, buttons, condition, most=600):
        """The variables on the frame before the condition holds, and on that frame."""
        for _ in range(most):
            before = self.values
            if condition(self.ticks(buttons, 1)[0]):
                return before, self.values
        raise AssertionError(f"It never happened. The last values were {self.values}")

    def poke(self, **values):
        ram = self.emulator._core.ram
        for name, value in values.items():
            address = _INNER.get(name) or VARIABLES[name].address
            ram[address : address + 2] = (round(value) % 0x10000).to_bytes(2, "little")

    def place(self, track, pixel, degrees, speed, slip=0, **more):
        """Puts the car at a pixel of the map, moving that many degrees right of north."""
        self.grid(track)
        point, points = pixel * UNITS_PER_PIXEL, self.line.points
        detours = [abs(a - point) + abs(b - point) - abs(a - b) for a, b in pairwise(points)]
        angles = {"travel": degrees / 360 * 0x10000, "nose": (degrees + slip) / 360 * 0x10000}
        checkpoint = detours.index(min(detours))
        self.poke(x=point.real, y=point.imag, speed=speed, checkpoint=checkpoint, **angles, **more)
        return self.ticks((), 1)[0]

    def drive(self):
        """One step of the scripted driver, as the variables after each of its frames."""
        self.action = self._driver.choose(self.progress, self.values)
        frames = [self.hold(GAME.all_actions[self.action]) for _ in range(4)]
        self.progress.update(self.values)
        return frames

    def race(self, track):
        """Every frame of the scripted driver's race."""
        frames = [self.grid(track)]
        while not self.values["ending"] and len(frames) < 4 * GAME.rules.step_limit:
            frames += self.drive()
        return frames


def turned(before, after, name="heading"):
    return degrees_right(*(direction(each[name], GAME.rules) for each in (before, after)))


def bearing(before, after):
    """Of the car's real movement, in degrees right of north."""
    return math.degrees(cmath.phase((position(after) - position(before)) * 1j)) % 360


def series(frames, name):
    return [each[name] for each in frames]
