"""`hotlap check`: the user's proof that a game works here, before days of training."""

import contextlib
import itertools
import json
import platform
import sys
import time
from collections.abc import Collection
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from actors.emulators.base import Button, Emulator, Picture, Values
from actors.games.controls import chosen_actions
from actors.games.driver import can_drive
from actors.games.game_file import Game
from actors.games.opening import (
    describe_emulator,
    emulator_opener,
    facts_of,
    game_for,
    open_environment,
    open_race,
)
from actors.games.playable import Frame, Playable
from actors.games.racing import RacingEnv
from actors.games.roms import read_rom, rom_hash
from hotlap import checks
from hotlap.rehearsal import LAP_CHECKS, Rehearsal
from hotlap_core.drafts import write_atomically
from hotlap_core.errors import RunError, UserError
from hotlap_core.settings import Settings
from hotlap_core.user_files import writable_path

_TIMED_SECONDS = 2.0
_ZOOM, _LABEL_PIXELS, _GAP_PIXELS = 3, 16, 4
_WATCH_EVERY_FRAMES = 15
_WATCH_HEADER_LINES = 20


def _say(status: str, text: object) -> None:
    print(f"{status:5}{text}".replace("\n", "\n     "), flush=True)


def _steps_per_second(environment: Playable) -> float:
    random, began, steps = np.random.default_rng(0), time.monotonic(), 0
    environment.reset(seed=0)
    while (elapsed := time.monotonic() - began) < _TIMED_SECONDS:
        _, _, terminated, truncated, _ = environment.step(environment.random_action(random))
        steps += 1
        if terminated or truncated:
            environment.reset(seed=0)
    return steps / elapsed


def _contact_sheet(frames: dict[str, list[Frame]]) -> Image.Image:
    """A row for each track, and a column for each start."""
    height, width = (_ZOOM * n for n in next(iter(frames.values()))[0].shape)
    columns = max(map(len, frames.values()))
    cell_width, cell_height = width + _GAP_PIXELS, height + _LABEL_PIXELS
    sheet = Image.new("L", (columns * cell_width, len(frames) * cell_height))
    for row, (track, starts) in enumerate(frames.items()):
        for column, frame in enumerate(starts):
            x, y = column * cell_width, row * cell_height
            label = f"{track}, {f'start {column}' if column else 'grid'}"
            ImageDraw.Draw(sheet).text((x + 2, y + 2), label, fill=255)
            zoomed = Image.fromarray(frame).resize((width, height), Image.Resampling.NEAREST)
            sheet.paste(zoomed, (x, y + _LABEL_PIXELS))
    return sheet


def check_gymnasium(settings: Settings) -> None:
    game = facts_of(settings)
    with contextlib.closing(open_environment(settings)) as environment:
        notes = checks.check_before_training(environment)
        size = "x".join(map(str, game.frame_shape))
        _say("ok", f"{game.name} gives {game.kind} of {size}, and takes {game.actions} actions")
        if settings.action_masks:
            _say("ok", "Its action masks are obeyed")
        if ranges := settings.observation_ranges:
            part = "channel" if game.kind == "pictures" else "value"
            _say("ok", f"{len(ranges):,} {part}(s) are rescaled to their own ranges")
        _say("ok", f"An episode has at most {environment.step_limit:,} steps")
        _say("ok", f"It plays {_steps_per_second(environment):,.0f} steps/s")
        for note in notes:
            _say("note", note)


class _Findings:
    """Printed as they come, and kept for the file that goes with a bug report."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.failures: list[str] = []
        self.races: dict[str, object] = {}

    def add(self, status: str, text: object) -> None:
        _say(status, text)
        self.lines.append(f"{status} {text}".replace(str(Path.home()), "~"))
        self.failures += [str(text)] * (status == "FAIL")

    def write(self, path: Path, game: Game) -> None:
        """It holds no picture and no table of the game's, since those come from the ROM."""
        paths = {"rom": {"file"}, "tracks": {"__all__": {"state"}}}
        contents = {
            "hotlap": version("hotlap"),
            "system": f"{platform.platform()}, Python {platform.python_version()}",
            "findings": self.lines,
            "races": self.races,
            "game": game.model_dump(mode="json", exclude=paths, exclude_defaults=True),  # type: ignore[arg-type]
        }
        write_atomically(path, json.dumps(contents, indent=1) + "\n")


def _rehearse(environment: RacingEnv, track: str, findings: _Findings) -> None:
    if not can_drive(environment.action_names):
        lack = "The scripted driver needs actions called accelerate, left and right"
        findings.add("note", f"Not checked on {track}: {LAP_CHECKS}. {lack}.")
        return
    rehearsal = Rehearsal(environment, track)
    findings.races[track], race = rehearsal.evidence(), rehearsal.race
    if faults := rehearsal.faults():
        for fault in faults:
            findings.add("FAIL", fault)
    elif race.finished:
        result = f"{race.laps:.1f} laps in {race.race_frames:,} frames"
        findings.add("ok", f"Raced {track}: {result}, with no jump in distance and no cut-off")
    else:
        unchecked = "the finish" if rehearsal.got_round else f"the finish, {LAP_CHECKS}"
        findings.add(
            "note",
            f"The scripted driver crashed out of {track} after {race.laps:.1f} laps. Not checked "
            f"there: {unchecked}. Tuning [driver] in the game file may get it round.",
        )


def _check_race(settings: Settings, sheet: Path, findings: _Findings) -> None:
    with contextlib.closing(open_race(settings)) as environment:
        game, frames = environment.game, {}
        findings.add("ok", f"Started {describe_emulator(settings)}")
        environment.reset(options={"track": game.training_tracks[0]})  # nothing works without it
        for each in checks.ALL:
            try:
                findings.add("ok", each(environment))
            except UserError as error:
                findings.add("FAIL", error)
        # States are the way round menus that fail, so with states the menus are not tried.
        for track in game.training_tracks if settings.start else game.tracks:
            try:
                frames[track], note = checks.reach_starts(environment, track)
            except UserError as error:
                findings.add("FAIL", error)
                continue
            findings.add("note" if note else "ok", note or f"Reached {track}")
            if game.tracks[track].training:
                _rehearse(environment, track, findings)
        for note in environment.starts.menus.notes:
            findings.add("note", note)
        speed = _steps_per_second(environment)
        findings.add("ok", f"One emulator plays {speed:,.0f} steps/s")
    _contact_sheet(frames).save(sheet, "PNG")
    findings.add("ok", f"What the agent sees is in {sheet}")


def check(settings: Settings, sheet: Path | None) -> None:
    game, findings = game_for(settings), _Findings()
    sheet = writable_path(sheet or Path(f"check-{game.name}.png"), "--sheet", ".png")
    emulator_opener(settings, game)  # a mistake in the command is no matter for a bug report
    rom = read_rom(game, settings.rom, settings.any_rom)
    findings.add("ok", f"ROM of {len(rom):,} bytes with SHA-1 {rom_hash(rom)}")
    try:
        _check_race(settings, sheet, findings)
    except (UserError, RunError) as error:
        findings.lines.append(f"STOP {error}".replace(str(Path.home()), "~"))
        raise
    finally:
        findings.write(report := sheet.with_suffix(".json"), game)
        _say("ok", f"To report a bug, attach {report}. It holds no ROM data.")
    if failures := findings.failures:
        raise UserError(f"{len(failures)} check(s) failed. The first: {failures[0]}")


class _Watched:
    """An emulator that prints its variables as it runs, at the game's own speed on a terminal."""

    def __init__(self, emulator: Emulator) -> None:
        self._emulator = emulator
        self._frames = self._lines = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._emulator, name)

    def hold(self, buttons: Collection[Button], frames: int) -> tuple[Picture, Values]:
        picture, values = self._emulator.hold(buttons, frames)
        self._frames += frames
        if self._frames % _WATCH_EVERY_FRAMES < frames:
            row = {"frame": self._frames, **values, "buttons": "+".join(buttons)}
            if self._lines % _WATCH_HEADER_LINES == 0:
                print(" ".join(f"{name:>5}" for name in row))
            print(" ".join(f"{v:>{max(5, len(name))}}" for name, v in row.items()), flush=True)
            self._lines += 1
        if sys.stdout.isatty():
            time.sleep(frames / 60)
        return picture, values


def watch(settings: Settings) -> None:
    """Goes through the menus and lets the scripted driver race, or holds the first action."""
    game = game_for(settings)
    opener, track = emulator_opener(settings, game), game.training_tracks[0]
    names = list(chosen_actions(game, settings))
    environment = RacingEnv(game, lambda: _Watched(opener()), settings.reward, None, names)
    with contextlib.closing(environment):
        environment.reset(options={"track": track})
        for action in environment.scripted_actions() if can_drive(names) else itertools.repeat(0):
            if "race" in environment.step(action)[-1]:
                break
