"""Plays a run's stored policies, and shows the results."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean, pstdev

from rich import box
from rich.console import Console
from rich.table import Table
from threadpoolctl import threadpool_limits

from actors.games.opening import facts_of, game_for, is_racing, open_environment
from actors.games.playable import Playable
from actors.greedy import REPORTING, play_greedily, races_in, rank
from actors.policy import Policy
from hotlap.best_policy import find_policy
from hotlap.policies import read_policy
from hotlap.run_folder import read_settings
from hotlap.viewing.video import SUFFIXES, filming
from hotlap_core.errors import UserError, match_name
from hotlap_core.recipes import Layer
from hotlap_core.records import Episode, Race
from hotlap_core.settings import Settings
from hotlap_core.spelling import expanded
from hotlap_core.user_files import writable_path

_MOST_EPISODES = 100_000


@contextlib.contextmanager
def playing(settings: Settings, filmed: bool = False) -> Iterator[Playable]:
    """On one thread, as in an actor: more only spin on matrices this small."""
    with (
        threadpool_limits(1, "blas"),
        contextlib.closing(open_environment(settings, "rgb_array" if filmed else None)) as game,
    ):
        yield game


def play(
    environment: Playable,
    policy: Policy,
    count: int,
    track: str | None = None,
    series: int = REPORTING,
) -> Iterator[Episode]:
    """On the track, or else on those of the game's evaluation round in turn."""
    tracks = itertools.cycle([track] if track else environment.evaluation_round)
    return (play_greedily(environment, policy, next(tracks), (series, n)) for n in range(count))


def film_best(
    environment: Playable, policy: Policy, episodes: Sequence[Episode], path: Path
) -> None:
    """Episodes from `play` repeat exactly, so only the best needs to be filmed."""
    number, best = max(enumerate(episodes), key=lambda item: rank([item[1]]))
    track = best.track if isinstance(best, Race) else None
    with filming(environment, policy, path):
        play_greedily(environment, policy, track, (REPORTING, number))


def check_episode_count(episodes: int) -> None:
    if not 1 <= episodes <= _MOST_EPISODES:
        raise UserError(f"--episodes must be from 1 to {_MOST_EPISODES:,}.")


def match_track(settings: Settings, track: str | None) -> str | None:
    if track and not is_racing(settings.game):
        raise UserError(f"{facts_of(settings).name} has no tracks. Drop --track.")
    return track and match_name("track", track, game_for(settings).tracks)


def evaluate(
    run: Path, track: str | None, episodes: int, checkpoint: str, video: Path | None, changes: Layer
) -> tuple[list[Episode], int | None]:
    """The episodes, and how many steps the policy had trained for, if that is known."""
    check_episode_count(episodes)
    settings = read_settings(expanded(run), changes)
    track = match_track(settings, track)
    video = video and writable_path(video, "--video", *SUFFIXES)
    stored = find_policy(expanded(run), checkpoint, changes)
    policy = Policy(*read_policy(stored.path))
    facts_of(settings).refuse_misfit(policy.architecture)
    with playing(settings, filmed=bool(video)) as environment:
        played = list(play(environment, policy, episodes, track))
        if video:
            film_best(environment, policy, played, video)
    return played, stored.env_steps


def print_episodes(run: Path, episodes: Sequence[Episode]) -> None:
    if races := races_in(episodes):
        _print_races(run, races)
        return
    scores = [each.score for each in episodes]
    print(
        f"Mean score {fmean(scores):,.2f} over {len(scores)} greedy episodes (standard deviation "
        f"{pstdev(scores):,.2f}, from {min(scores):,g} to {max(scores):,g})."
    )


def _print_races(run: Path, races: Sequence[Race]) -> None:
    tracks = game_for(read_settings(expanded(run))).tracks
    table = Table("Track", box=box.SIMPLE_HEAD, caption="Times are in frames, 60 to a second.")
    for heading in ("Finished", "Mean time", "Best time", "Scripted driver", "Mean laps"):
        table.add_column(heading, justify="right")
    for name in dict.fromkeys(each.track for each in races):
        here = [each for each in races if each.track == name]
        times = [each.race_frames for each in here if each.race_frames]
        frames = (fmean(times or [0]), min(times, default=0), tracks[name].reference_frames)
        table.add_row(
            name,
            f"{len(times)}/{len(here)}",
            *(f"{each:,.0f}" if each else "-" for each in frames),
            f"{fmean(each.laps for each in here):.1f}",
        )
    Console().print(table)
    print(f"Finished {sum(each.finished for each in races)} of {len(races)} races.")
