"""The `hotlap polish` and `hotlap playback` commands."""

from pathlib import Path

from hotlap import api
from hotlap.cli.flags import EmulatorFlags, JsonSwitch, StartFlags, Switch, given


def polish(
    run: Path,
    /,
    *,
    track: str | None = None,
    minutes: float = 10.0,
    movie: Path | None = None,
    video: Path | None = None,
    cluster: Switch = False,
    as_json: JsonSwitch = False,
    settings: EmulatorFlags = None,
) -> None:
    """Search for the quickest race, guided by a run's policy. Run it again to search on.

    Args:
        run: Folder of the run whose best policy guides the search.
        track: Name of the track to race on. Default: the first training track.
        minutes: Minutes to search for this time. 0 only replays the best race found so far.
        movie: Also write the best race to this .bk2 file. It is always kept in RUN/polish.
        video: Record the best race to this .mp4 or .gif file.
        cluster: Also search on the machines that have joined this machine's `hotlap cluster up`.
        as_json: Print the searched race and the agent's own as JSON instead of a table.
    """
    from hotlap.evaluation.playback import describe_splits

    outputs = {"movie": movie, "video": video, "cluster": cluster}
    found = api.polish(run, track=track, minutes=minutes, **outputs, **given(settings))  # type: ignore[arg-type]
    if as_json:
        print(found.model_dump_json())
        return
    own = f"takes {found.agent.time}" if found.agent.race_frames else "does not finish"
    print(describe_splits(found.searched))
    print(f"That time was searched, not driven by the agent, which alone {own}.")
    print(f"Movie: {found.movie}" if found.movie else "A save state's race cannot be a movie.")


def playback(
    movie: Path,
    game: str | None = None,
    /,
    *,
    video: Path | None = None,
    as_json: JsonSwitch = False,
    settings: StartFlags = None,
) -> None:
    """Play a BizHawk movie from power-on, and give its race's time and lap splits.

    Args:
        movie: The .bk2 file to play, from Hotlap or recorded in BizHawk with the Snes9x core.
        game: racer, racer-pro, fzero or a game file. Default: the bundled one with the movie's ROM.
        video: Record the race to this .mp4 or .gif file, with the clock and the buttons.
        as_json: Print the race as JSON instead of a table.
    """
    from hotlap.evaluation.playback import describe_splits

    race = api.playback(movie, game, video=video, **given(settings))
    print(race.model_dump_json() if as_json else describe_splits(race))
