"""A cartridge with no referee."""

from actors.emulators.snes9x import Snes9x
from actors.games.racing.driver import Driver
from actors.games.racing.progress import Progress
from actors.games.racing.roms import read_rom
from actors.games.racing.starts import Starts


class BareConsole:
    def __init__(self, game, variables, rom=None):
        self.game, self.emulator = game, Snes9x(rom or read_rom(game), variables)
        self.starts = Starts(game, self.emulator)

    def grid(self, track):
        _, start, self.line = self.starts.find(track, 0)
        self.emulator.load(start.state)
        self.progress = Progress(self.line, self.game.rules, self.hold((), 1))
        self._driver = Driver(self.game, track, self.game.all_actions)
        return self.values

    def hold(self, buttons, frames=1):
        self.picture, self.values = self.emulator.hold(buttons, frames)
        return self.values
