"""`hotlap play`: the keyboard at the wheel, and a way to save where it has got to."""

import contextlib
import shlex
from collections.abc import Iterator
from pathlib import Path

from PIL import Image
from pydantic import TypeAdapter, ValidationError

from actors.emulators.base import Button, Emulator
from actors.games.racing import start_files
from actors.games.racing.centre_line import CentreLine
from actors.games.racing.from_settings import emulator_opener, game_for
from actors.games.racing.game_file import Game, Track
from actors.games.racing.menus import run_script
from actors.games.racing.start_files import Recorder, StartFile
from actors.games.racing.starts import Starts
from actors.games.registry import kind_of
from actors.greedy import races_in
from hotlap.evaluation.episodes import match_track
from hotlap.evaluation.showcase import best_episodes, read_showcase
from hotlap.run.resolve_settings import resolve_settings
from hotlap.store.run_folder import newest_run, read_chosen_settings, read_settings
from hotlap.terminal.output import say
from hotlap.viewing.protocol import FRAMES_PER_SECOND, Caption, PageInput, Scene, clock
from hotlap.viewing.server import serve
from hotlap_core.config.parsing import expanded
from hotlap_core.config.recipes import Overrides
from hotlap_core.config.settings import Settings
from hotlap_core.errors import UserError
from hotlap_core.records import NAME_RULE, Name

POWER_ON = "From power-on"
STARTS_FOLDER = Path("starts")
_IDLE_SECONDS = 0.05


def _agents_frames(run: Path | None) -> dict[str, int]:
    """Its best time on each track."""
    races = races_in(best_episodes(run, read_showcase(run))) if run else []
    timed = [(race.race_frames, race.track) for race in races]
    return {track: frames for frames, track in sorted(filter(all, timed), reverse=True) if frames}


class PlaySession:
    def __init__(
        self, settings: Settings, game: Game, emulator: Emulator, run: Path | None, track: str
    ) -> None:
        self._settings, self._game, self._emulator = settings, game, emulator
        self._starts = Starts(game, emulator)
        self._agents_frames = _agents_frames(run)
        self._your_frames: dict[str, int] = {}
        self._held: set[Button] = set()
        self._begin(track)

    def _begin(self, track: str) -> None:
        self._notice, self._paused, self._over, self._race_frames = "", False, False, 0
        self._tapped: set[Button] = set()
        try:
            start = None if track == POWER_ON else self._starts.grid(track)
        except UserError as error:
            start, track = None, POWER_ON
            self._notice = f"{error} Or drive to the grid from here, and save a start."
        self._track, self._recorder = track, Recorder(self._emulator)
        state = start and self._game.tracks[track].state
        self._can_save = not state or start_files.is_start_file(state)
        if start and not self._can_save:
            self._emulator.load(start.state)
        else:
            self._starts.menus.power_on()
            run_script(self._recorder, start.script if start else ())
        picture, self._values = self._recorder.hold((), 1)
        self._pictures = [Image.fromarray(picture)]

    def handle(self, command: PageInput) -> None:
        if command.track is not None and command.track in (POWER_ON, *self._game.tracks):
            self._begin(command.track)
        if command.buttons is not None:
            self._held = set(command.buttons)
            self._tapped |= self._held  # or a quick tap could fall between two frames
        if command.paused is not None:
            self._paused = command.paused
        if command.save is not None:
            try:
                say(notice := self._save(command.save.strip()))
            except UserError as error:
                notice = str(error)
            self._notice = notice

    def _save(self, name: str) -> str:
        try:
            TypeAdapter(Name).validate_python(name)
        except ValidationError:
            raise UserError(f"{NAME_RULE}.") from None
        if not self._can_save:
            raise UserError("Cannot save: a start records buttons, and this track loads a state.")
        if self._recorder.frames > start_files.MOST_FRAMES:
            raise UserError("Cannot save after an hour of play. Restart the race, and save sooner.")
        path = STARTS_FOLDER / f"{name}{start_files.SUFFIX}"
        saved = StartFile(game=self._game.name, holds=self._recorder.holds)
        try:
            STARTS_FOLDER.mkdir(exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                file.write(saved.as_toml())
        except OSError as error:
            raise UserError(f"Cannot save {path}: {error.strerror}.") from None
        rom = ["--rom", str(self._settings.rom)] if self._settings.rom else []
        flags = [*rom, *["--any-rom"] * self._settings.any_rom, "--start", str(path)]
        command = shlex.join(["hotlap", "train", self._settings.game, *flags])
        track = self._game.tracks.get(self._track) or Track()
        if self._game.rules.checkpoints_x is None and not (track.line or track.recorded_lap):
            return (
                f'Saved. In a track of the game file, state = "{path}" starts its races here, and '
                f'after a whole lap recorded_lap = "{path}" gives it a centre line.'
            )
        return f"Saved. {self._caution()}Train from it with: {command}"

    def _caution(self) -> str:
        rules, values = self._game.rules, self._values
        has_tables = rules.checkpoints_x is not None
        if self._over or (has_tables and not CentreLine.read(self._emulator, rules, values).length):
            return "No race seems to be under way, and training needs one. "
        if rules.power_share(values) < rules.training_power_share:
            return f"Training needs at least {rules.training_power_share:.0%} power. "
        return "" if values["speed"] else "If the countdown is still on, save again after it. "

    def _advance(self) -> None:
        picture, self._values = self._recorder.hold(self._held | self._tapped, 1)
        self._pictures, self._tapped = [Image.fromarray(picture)], set()
        if self._track != POWER_ON and not self._over:
            self._race_frames += 1
            self._over = bool(self._values.get("finished") or self._values.get("destroyed"))
            if finished := self._values.get("finished"):
                best = self._your_frames.get(self._track, self._race_frames)
                self._your_frames[self._track] = min(best, self._race_frames)
            if self._over:
                self._notice = "Finished." if finished else "Wrecked."

    def _facts(self) -> dict[str, str]:
        if self._track == POWER_ON:
            return {"Since power-on": clock(self._recorder.frames)}
        times = {
            "Your best": self._your_frames.get(self._track),
            "The agent": self._agents_frames.get(self._track),
            "Scripted driver": self._game.tracks[self._track].reference_frames,
        }
        others = {name: clock(frames) if frames else "-" for name, frames in times.items()}
        return {"Your time": clock(self._race_frames)} | others

    def scenes(self) -> Iterator[Scene]:
        while True:
            # The clock runs from the grid's first frame, so the race waits for a button.
            waiting = self._track != POWER_ON and not (self._race_frames or self._tapped)
            if moving := not (waiting or self._paused):
                self._advance()
            caption = Caption(
                title=self._game.name,
                human_driving=True,
                tracks=[*self._game.tracks, POWER_ON],
                track=self._track,
                paused=self._paused,
                facts=self._facts(),
                notice=self._notice or ("Hold X to start the race." if waiting else ""),
            )
            yield Scene(caption, self._pictures, 1 / FRAMES_PER_SECOND if moving else _IDLE_SECONDS)


def play(flags: Overrides, run: Path | None, track: str | None, power_on: bool, port: int) -> None:
    run = run and expanded(run)
    settings = read_settings(run, flags) if run and "game" not in flags else resolve_settings(flags)
    if run and "game" in flags and read_chosen_settings(run).game != settings.game:
        raise UserError(f"{run} is not a run of {settings.game}. Drop the game or --run.")
    if not kind_of(settings.game).tracks(settings):
        raise UserError(f"Only races can be played, and {settings.game} is not one.")
    game = game_for(settings)
    track = POWER_ON if power_on else match_track(settings, track) or game.training_tracks[0]
    with contextlib.closing(emulator_opener(settings, game)()) as emulator:
        if run := run or newest_run(settings.game):
            say(f"The agent's times are from {run}.")
        serve(PlaySession(settings, game, emulator, run, track), port)
