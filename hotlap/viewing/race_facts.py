"""What both pages say of a race. Every time is on the clock that the game shows, if it has one."""

from actors.games.racing.environment import RacingEnv
from actors.games.racing.game_clock import real_time


def known_times(race: RacingEnv, track: str) -> dict[str, str]:
    own = race.game.tracks[track]
    if race.stopwatch.now.hundredths is None:
        return {"Scripted driver": real_time(own.reference_frames)} if own.reference_frames else {}
    return ({"Scripted driver": own.reference_time} if own.reference_time else {}) | own.records


def outcome(race: RacingEnv) -> str:
    if not (result := race.episode()).finished:
        return f"Out on {result.track} after {result.laps:.1f} laps."
    laps = "  ".join(result.lap_game_times or map(real_time, result.lap_frames))
    return f"Finished {result.track} in {race.stopwatch.now}.\nLaps: {laps}"
