"""`hotlap check`: the user's proof that a game works here, before days of training."""

import contextlib
import json
import platform
from importlib.metadata import version
from pathlib import Path

from PIL import Image, ImageDraw

from actors.games.check_output import print_finding, steps_per_second
from actors.games.environment import Frame
from actors.games.racing import checks
from actors.games.racing.driver import can_drive
from actors.games.racing.environment import RacingEnv
from actors.games.racing.from_settings import emulator_name, emulator_opener, game_for, open_race
from actors.games.racing.game_file import Game
from actors.games.racing.rehearsal import LAP_CHECKS, Rehearsal
from actors.games.racing.reward_trial import describe_rewards, try_reward
from actors.games.racing.roms import read_rom, rom_hash
from hotlap_core.config.settings import Settings
from hotlap_core.config.user_files import writable_path
from hotlap_core.errors import RunError, UserError
from hotlap_core.storage.atomic_write import write_atomically

_ZOOM, _LABEL_PIXELS, _GAP_PIXELS = 3, 16, 4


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


class _Findings:
    """Printed as they come, and kept for the file that goes with a bug report."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.failures: list[str] = []
        self.races: dict[str, object] = {}

    def add(self, status: str, text: object) -> None:
        print_finding(status, text)
        self.lines.append(f"{status} {text}".replace(str(Path.home()), "~"))
        self.failures += [str(text)] * (status == "FAIL")

    def write(self, path: Path, game: Game) -> None:
        """It holds no picture and no table of the game's, since those come from the ROM."""
        paths = {"rom": {"file"}, "tracks": {"__all__": {"state", "recorded_lap"}}}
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


def _run_checks(settings: Settings, sheet: Path, findings: _Findings) -> None:
    with contextlib.closing(
        open_race(settings.model_copy(update={"inputs": "pixels"}))
    ) as environment:
        game, frames = environment.game, {}
        findings.add("ok", f"Started {emulator_name(settings)}")
        environment.reset(options={"track": game.training_tracks[0]})  # nothing works without it
        for each in checks.all_for(game):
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
        for line in describe_rewards(settings.reward, try_reward(environment)):
            findings.add("ok", line)
        for note in environment.starts.menus.notes:
            findings.add("note", note)
        speed = steps_per_second(environment)
        findings.add("ok", f"One emulator plays {speed:,.0f} steps/s")
    _contact_sheet(frames).save(sheet, "PNG")
    findings.add("ok", f"What the agent sees is in {sheet}")


def check_race(settings: Settings, sheet: Path | None) -> None:
    game, findings = game_for(settings), _Findings()
    sheet = writable_path(sheet or Path(f"check-{game.name}.png"), "--sheet", ".png")
    emulator_opener(settings, game)  # a mistake in the command is no matter for a bug report
    rom = read_rom(game, settings.rom, settings.any_rom)
    findings.add("ok", f"ROM of {len(rom):,} bytes with SHA-1 {rom_hash(rom)}")
    try:
        _run_checks(settings, sheet, findings)
    except (UserError, RunError) as error:
        findings.lines.append(f"STOP {error}".replace(str(Path.home()), "~"))
        raise
    finally:
        findings.write(report := sheet.with_suffix(".json"), game)
        print_finding("ok", f"To report a bug, attach {report}. It holds no ROM data.")
    if failures := findings.failures:
        raise UserError(f"{len(failures)} check(s) failed. The first: {failures[0]}")
