"""Plays a run's stored policies, and shows the results."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean, pstdev

from rich import box
from rich.console import Console
from rich.table import Table

from actors.games.environment import Environment
from actors.games.registry import facts_of, kind_of
from actors.greedy import REPORT_SEEDS, play_greedily, playing, races_in, rank
from actors.policy import Policy
from hotlap.evaluation.best_policy import find_policy
from hotlap.evaluation.video import SUFFIXES, recording
from hotlap.store.policies import read_policy
from hotlap.store.run_folder import read_settings
from hotlap_core.config.parsing import expanded
from hotlap_core.config.recipes import Overrides
from hotlap_core.config.settings import Settings
from hotlap_core.config.user_files import writable_path
from hotlap_core.errors import UserError, match_name
from hotlap_core.records import Episode, Race

_MOST_EPISODES = 100_000


def play(
    environment: Environment,
    policy: Policy,
    count: int,
    track: str | None = None,
    series: int = REPORT_SEEDS,
) -> Iterator[Episode]:
    """On the track, or else on those of the game's evaluation round in turn."""
    tracks = itertools.cycle([track] if track else environment.evaluation_round)
    return (play_greedily(environment, policy, next(tracks), (series, n)) for n in range(count))


def record_best_episode(
    environment: Environment, policy: Policy, episodes: Sequence[Episode], path: Path
) -> None:
    """Episodes from `play` repeat exactly, so only the best needs to be rendered."""
    number, best = max(enumerate(episodes), key=lambda item: rank([item[1]]))
    track = best.track if isinstance(best, Race) else None
    with recording(environment, policy, path):
        play_greedily(environment, policy, track, (REPORT_SEEDS, number))


def check_episode_count(episodes: int) -> None:
    if not 1 <= episodes <= _MOST_EPISODES:
        raise UserError(f"--episodes must be from 1 to {_MOST_EPISODES:,}.")


def match_track(settings: Settings, track: str | None) -> str | None:
    if not (tracks := kind_of(settings.game).tracks(settings)) and track:
        raise UserError(f"{facts_of(settings).name} has no tracks. Drop --track.")
    return track and match_name("track", track, tracks)


def evaluate_run(
    run: Path,
    track: str | None,
    episodes: int,
    checkpoint: str,
    video: Path | None,
    changes: Overrides,
) -> tuple[list[Episode], int | None]:
    """The episodes, and how many steps the policy had trained for, if that is known."""
    check_episode_count(episodes)
    settings = read_settings(expanded(run), changes)
    track = match_track(settings, track)
    video = video and writable_path(video, "--video", *SUFFIXES)
    stored = find_policy(expanded(run), checkpoint, changes)
    policy = Policy(*read_policy(stored.path))
    facts_of(settings).check_fits(policy.architecture)
    with playing(settings, rendered=bool(video)) as environment:
        played = list(play(environment, policy, episodes, track))
        if video:
            record_best_episode(environment, policy, played, video)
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
    settings = read_settings(expanded(run))
    tracks = kind_of(settings.game).tracks(settings)
    table = Table("Track", box=box.SIMPLE_HEAD, caption="Times are in frames, 60 to a second.")
    for heading in ("Finished", "Mean time", "Best time", "Scripted driver", "Mean laps"):
        table.add_column(heading, justify="right")
    for name in dict.fromkeys(each.track for each in races):
        here = [each for each in races if each.track == name]
        times = [each.race_frames for each in here if each.race_frames]
        frames = (fmean(times or [0]), min(times, default=0), tracks[name])
        table.add_row(
            name,
            f"{len(times)}/{len(here)}",
            *(f"{each:,.0f}" if each else "-" for each in frames),
            f"{fmean(each.laps for each in here):.1f}",
        )
    Console().print(table)
    print(f"Finished {sum(each.finished for each in races)} of {len(races)} races.")
