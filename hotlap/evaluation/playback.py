"""`hotlap playback`: plays buttons from power-on, and times the race that they hold."""

import contextlib
from pathlib import Path

from actors.games.racing.environment import RacingEnv
from actors.games.racing.from_settings import open_race, rom_for
from actors.games.racing.marshal import Marshal
from actors.games.racing.movies import read_movie
from actors.games.racing.tapes import Tape
from actors.games.registry import kind_of
from hotlap.evaluation.game_video import filming_game
from hotlap.evaluation.video import SUFFIXES
from hotlap.terminal.output import markdown_table
from hotlap_core.config.settings import Settings
from hotlap_core.config.user_files import writable_path
from hotlap_core.errors import UserError
from hotlap_core.records import Race, RaceMap


def require_race(settings: Settings, what: str) -> None:
    if not kind_of(settings.game).tracks(settings):
        raise UserError(f"{what} is only for races, and {settings.game} is not one.")


def play_back(
    race: RacingEnv, tape: Tape, video: Path | None = None, label: str = ""
) -> RaceMap | None:
    """The tape's first finished race, or else its last. The video begins at the first grid."""
    marshal, filmed = Marshal(race, race.game.tracks), False
    with contextlib.ExitStack() as stack:
        for buttons in tape:
            marshal.play(buttons)
            if marshal.track and video and not filmed:
                filmed = True
                stack.enter_context(filming_game(race, video, label))
            if marshal.track and not marshal.is_racing and race.stopwatch.is_finished:
                break
    return race.race_map() if marshal.track else None


def play_movie(settings: Settings, movie: Path, video: Path | None = None) -> RaceMap:
    require_race(settings, "A movie")
    tape = read_movie(movie, rom_for(settings))
    video = video and writable_path(video, "--video", *SUFFIXES)
    with contextlib.closing(open_race(settings)) as race:
        if not (played := play_back(race, tape, video)):
            raise UserError(
                f"In {movie} the car never comes to a grid of {race.game.name}, in the mode that "
                "its game file's menus choose."
            )
    return played


def describe_splits(race: Race) -> str:
    clock = ["Game's clock"] * bool(race.lap_game_times)
    rows = [
        [str(lap + 1), f"{frames:,}", *race.lap_game_times[lap : lap + 1]]
        for lap, frames in enumerate(race.lap_frames)
    ]
    table = f"{markdown_table(['Lap', 'Frames', *clock], rows)}\n\n" if rows else ""
    if not race.race_frames:
        return f"{table}The race on {race.track} was not finished: {race.laps:.1f} laps."
    return f"{table}Finished {race.track} in {race.time}."
