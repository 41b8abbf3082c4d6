"""Button scripts, and the search for one that gets through a game's menus to a track."""

import itertools
import json
import struct
import tempfile
from collections.abc import Iterable
from pathlib import Path

from PIL import Image

from actors.emulators.base import Emulator, Values
from actors.games.racing.game_file import Expected, Game, Press
from actors.games.racing.tapes import Recorder, Tape
from hotlap_core.errors import UserError

Script = tuple[Press, ...]

_TAP_FRAMES = 6
_DUMPED_WORDS = 0x1000


class NotReached(Exception):
    pass


def matches(values: Values, expected: Expected) -> bool:
    """`true` stands for any value but zero."""
    return all(
        values[name] != 0 if wanted is True else values[name] == wanted
        for name, wanted in expected.items()
    )


def _confirm(values: Values, expected: Expected, when: str) -> None:
    if not matches(values, expected):
        found = {name: values[name] for name in expected}
        raise NotReached(f"{when} it expected {expected} but saw {found}")


def _tap(emulator: Emulator, press: Press) -> Values:
    """Menus react to a press, not to a held button."""
    emulator.hold(press.buttons, _TAP_FRAMES)
    return emulator.hold((), press.pause_frames)[1]


def _press_until(emulator: Emulator, press: Press, expected: Expected, line: int) -> Values:
    values, frames = emulator.hold((), 1)[1], 0
    while not matches(values, expected) and frames < press.timeout_frames:
        # Waiting is exact to the frame, so that a race's clock starts with the episode.
        values = _tap(emulator, press) if press.buttons else emulator.hold((), 1)[1]
        frames += _TAP_FRAMES + press.pause_frames if press.buttons else 1
    _confirm(values, expected, f"after {frames} frames of step {line}")
    return values


def run_script(emulator: Emulator, script: Iterable[Press]) -> Values:
    values: Values = {}
    for line, press in enumerate(script, 1):
        if isinstance(press.until, dict):
            values = _press_until(emulator, press, press.until, line)
        elif press.frames:
            values = emulator.hold(press.buttons, press.frames)[1]
        else:
            for _ in range(press.taps[0]):
                values = _tap(emulator, press)
    return values


def _save_evidence(emulator: Emulator, folder: Path) -> None:
    picture, values = emulator.hold((), 1)
    Image.fromarray(picture).save(folder / "screen.png")
    (folder / "variables.json").write_text(json.dumps(values, indent=2))
    words = emulator.read_words(0, _DUMPED_WORDS)
    (folder / "ram.bin").write_bytes(struct.pack(f"<{_DUMPED_WORDS}H", *words))


class Menus:
    """A menu step may list several counts of taps. Each combination is a route to try."""

    def __init__(self, game: Game, emulator: Emulator) -> None:
        self._game = game
        self._emulator = Recorder(emulator)
        self._power_on = emulator.save()
        self._routes = list(itertools.product(*(press.taps for press in game.menu)))
        self._preferred = game.arrival.preferred
        self.notes: list[str] = []

    def _script(self, track: str, route: tuple[int, ...]) -> Script:
        select = self._game.tracks[track].select
        return tuple(
            press.model_copy(
                update={"taps": (taps,), "until": select if press.until == "track" else press.until}
            )
            for press, taps in zip(self._game.menu, route, strict=True)
        )

    def power_on(self) -> None:
        self._emulator.load(self._power_on)
        self._emulator.tape = []

    def _follow(self, track: str, route: tuple[int, ...]) -> Values:
        self.power_on()
        values = run_script(self._emulator, self._script(track, route))
        values = values or self._emulator.hold((), 1)[1]
        expected = self._game.arrival.required | self._game.tracks[track].select
        _confirm(values, expected, "at the end")
        return values

    def reach(self, track: str) -> tuple[Tape, Values]:
        """Leaves the emulator on the track's grid."""
        arriving = []
        for route in self._routes:
            try:
                values = self._follow(track, route)
            except NotReached:
                continue
            if matches(values, self._preferred):
                break
            arriving.append(route)
        else:
            route = (arriving or self._routes)[0]
            values = self._follow_or_explain(track, route)
            self.notes.append("No menu route gives [arrival] preferred, so another is used.")
            self._preferred = {}
        self._routes.sort(key=lambda each: each != route)  # it will most likely serve every track
        return self._emulator.tape, values

    def _follow_or_explain(self, track: str, route: tuple[int, ...]) -> Values:
        try:
            return self._follow(track, route)
        except NotReached as error:
            folder = Path(tempfile.mkdtemp(prefix="hotlap-menu-"))
            _save_evidence(self._emulator, folder)
            raise UserError(
                f"The menu script did not reach {track}: {error}.\nThe screen and RAM are in "
                f"{folder}. Mend [[menu]] in a copy of the game file, or save a --start FILE with "
                "`hotlap play`."
            ) from None
