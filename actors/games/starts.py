"""Where episodes begin. A start is a button script from power-on, so it serves any emulator."""

from collections.abc import Iterable
from dataclasses import dataclass

from actors.emulators.base import Emulator, Values
from actors.games import driver
from actors.games.centre_line import CentreLine, degrees_right, direction
from actors.games.game_file import Game, Press
from hotlap_core.errors import UserError

LAP_SHARES = (1 / 3, 2 / 3)
"""How far round the lap the starts after the grid lie."""
_LEAST_POWER_SHARE = 0.95
_FACING_DEGREES = 15
_FACING_FRAMES = 12
# Menus react to a press, not to a held button, and some take a moment to load.
_TAP_FRAMES, _RELEASE_FRAMES = 4, 16


@dataclass(frozen=True)
class Start:
    script: tuple[Press, ...]
    state: object
    """What the script leads to on the emulator that ran it, kept to save running it again."""


def run_script(emulator: Emulator, script: Iterable[Press]) -> Values:
    values: Values = {}
    for press in script:
        if not isinstance(press.until, dict):
            _, values = emulator.hold(press.buttons, press.frames)
            continue
        frames = 0
        while not press.until.items() <= values.items():
            if frames >= press.frames:
                found = {name: values[name] for name in press.until}
                raise UserError(
                    f"The menu script waited {frames} frames for {press.until} but saw {found}. "
                    "Check [[menu]] and [variables] in the game file."
                )
            if press.buttons and values:
                emulator.hold(press.buttons, _TAP_FRAMES)
                _, values = emulator.hold((), _RELEASE_FRAMES)
                frames += _TAP_FRAMES + _RELEASE_FRAMES
            else:
                _, values = emulator.hold((), 1)
                frames += 1
    return values


class Starts:
    """Finds each track's starts on one emulator, when they are first asked for."""

    def __init__(self, game: Game, emulator: Emulator) -> None:
        self._game = game
        self._emulator = emulator
        self._power_on = emulator.save()
        self._grids: dict[str, tuple[Start, CentreLine]] = {}
        self._later: dict[str, list[Start]] = {}

    def find(self, track: str, number: int) -> tuple[int, Start, CentreLine]:
        """Start 0 is the grid. It also stands in for a start that the driver cannot reach."""
        if track not in self._grids:
            self._grids[track] = self._reach_grid(track)
        grid, line = self._grids[track]
        if number and track not in self._later:
            self._later[track] = self._drive_on(track, grid, line)
        if 0 < number <= len(self._later.get(track, ())):
            return number, self._later[track][number - 1], line
        return 0, grid, line

    def _reach_grid(self, track: str) -> tuple[Start, CentreLine]:
        selected = {"until": self._game.tracks[track].select}
        script = tuple(
            press.model_copy(update=selected) if press.until == "track" else press
            for press in self._game.menu
        )
        self._emulator.load(self._power_on)
        values = run_script(self._emulator, script)
        line = CentreLine.read(self._emulator, self._game.rules, values)
        if not line.length:
            raise UserError(
                f"The checkpoint tables of {track} are empty. "
                "Check checkpoints_x, checkpoints_y and last_checkpoint in the game file."
            )
        return Start(script, self._emulator.save()), line

    def _drive_on(self, track: str, grid: Start, line: CentreLine) -> list[Start]:
        game, rules = self._game, self._game.rules
        if not driver.can_drive(game):
            return []
        self._emulator.load(grid.state)
        script = [*grid.script, Press(frames=1)]
        values = run_script(self._emulator, script[-1:])
        found: list[Start] = []
        ahead = _FACING_FRAMES * rules.top_speed / rules.speed_per_unit_a_frame
        for _ in range(rules.step_limit):
            action = driver.choose_action(game, game.tracks[track].driver, line, values)
            script.append(Press(buttons=game.actions[action], frames=rules.frames_per_step))
            values = run_script(self._emulator, script[-1:])
            if values["power"] < _LEAST_POWER_SHARE * rules.full_power:
                break
            distance = line.distance(values)
            road = line.point(distance + ahead) - line.point(distance)
            off_degrees = abs(degrees_right(direction(values["heading"], rules), road))
            if distance >= LAP_SHARES[len(found)] * line.length and off_degrees < _FACING_DEGREES:
                found.append(Start(tuple(script), self._emulator.save()))
                if len(found) == len(LAP_SHARES):
                    break
        return found
