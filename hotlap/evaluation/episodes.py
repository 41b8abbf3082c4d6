"""Plays a run's stored policies, and shows the results."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean, pstdev
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table

from actors.games.environment import Environment
from actors.games.racing import movies
from actors.games.racing.environment import RacingEnv
from actors.games.racing.from_settings import game_for, rom_for
from actors.games.registry import facts_of, kind_of
from actors.greedy import REPORT_SEEDS, play_greedily, playing, races_in, rank
from actors.policy import Policy
from hotlap.evaluation.best_policy import find_policy
from hotlap.evaluation.game_video import filming_game
from hotlap.evaluation.playback import require_race
from hotlap.evaluation.video import SUFFIXES, filming_agent
from hotlap.store.policies import read_policy
from hotlap.store.run_folder import read_settings
from hotlap_core.config.parsing import expanded
from hotlap_core.config.recipes import Overrides
from hotlap_core.config.settings import Settings
from hotlap_core.config.user_files import writable_path
from hotlap_core.errors import UserError, match_name
from hotlap_core.records import Episode, Race
from hotlap_core.storage.atomic_write import write_atomically

_MOST_EPISODES = 100_000


class Evaluation(NamedTuple):
    """What `hotlap eval` is asked for."""

    track: str | None = None
    episodes: int = 30
    checkpoint: str = "best"
    seed: int = 0
    clean_start: bool = False
    video: Path | None = None
    game_only: bool = False
    movie: Path | None = None


def _seeds(series: int | None, number: int) -> tuple[int, ...]:
    return () if series is None else (series, number)


def play(
    environment: Environment,
    policy: Policy,
    count: int,
    track: str | None = None,
    series: int | None = REPORT_SEEDS,
) -> Iterator[Episode]:
    """On the track, or else on those of the evaluation round in turn. No series, no openings."""
    tracks = itertools.cycle([track] if track else environment.evaluation_round)
    for number in range(count):
        yield play_greedily(environment, policy, next(tracks), _seeds(series, number))


def replay_best(
    environment: Environment,
    policy: Policy,
    episodes: Sequence[Episode],
    series: int | None = REPORT_SEEDS,
) -> Episode:
    """Episodes from `play` repeat exactly, so only the best needs to be filmed or taped."""
    number, best = max(enumerate(episodes), key=lambda item: rank([item[1]]))
    track = best.track if isinstance(best, Race) else None
    return play_greedily(environment, policy, track, _seeds(series, number))


def check_episode_count(episodes: int) -> None:
    if not 1 <= episodes <= _MOST_EPISODES:
        raise UserError(f"--episodes must be from 1 to {_MOST_EPISODES:,}.")


def match_track(settings: Settings, track: str | None) -> str | None:
    if not (tracks := kind_of(settings.game).tracks(settings)) and track:
        raise UserError(f"{facts_of(settings).name} has no tracks. Drop --track.")
    return track and match_name("track", track, tracks)


def _checked(asked: Evaluation, settings: Settings) -> Evaluation:
    check_episode_count(asked.episodes)
    for name in ("clean_start", "game_only", "movie"):
        if getattr(asked, name):
            require_race(settings, f"--{name.replace('_', '-')}")
    if not 0 <= asked.seed < 2**32:
        raise UserError(f"--seed must be from 0 to {2**32 - 1:,}.")
    if asked.game_only and not asked.video:
        raise UserError("--game-only is a kind of video. Add --video FILE.")
    return asked._replace(
        track=match_track(settings, asked.track),
        video=asked.video and writable_path(asked.video, "--video", *SUFFIXES),
        movie=asked.movie and writable_path(asked.movie, "--movie", movies.SUFFIX),
    )


def _filming(
    environment: Environment, policy: Policy, asked: Evaluation
) -> contextlib.AbstractContextManager[None]:
    if not asked.video:
        return contextlib.nullcontext()
    if asked.game_only and isinstance(environment, RacingEnv):
        return filming_game(environment, asked.video)
    return filming_agent(environment, policy, asked.video)


def evaluate_run(
    run: Path, asked: Evaluation, changes: Overrides
) -> tuple[list[Episode], int | None]:
    """The episodes, and how many steps the policy had trained for, if that is known."""
    settings = read_settings(expanded(run), changes)
    asked = _checked(asked, settings)
    stored = find_policy(expanded(run), asked.checkpoint, changes)
    policy = Policy(*read_policy(stored.path))
    facts_of(settings).check_fits(policy.architecture)
    with playing(settings, rendered=bool(asked.video)) as environment:
        tracks, count = (
            [asked.track] if asked.track else environment.evaluation_round,
            asked.episodes,
        )
        series: int | None = REPORT_SEEDS + asked.seed
        if asked.clean_start:  # every race on a track would be the same
            series, count = None, min(count, len(tracks))
        race = environment if asked.movie and isinstance(environment, RacingEnv) else None
        menus = {name: race.tape_to_grid(name) for name in filter(None, tracks)} if race else {}
        played = list(play(environment, policy, count, asked.track, series))
        if asked.video or asked.movie:
            with _filming(environment, policy, asked):
                replay_best(environment, policy, played, series)
        if race and asked.movie:
            tape, author = menus[race.episode().track] + race.tape, "A Hotlap agent"
            contents = movies.movie_bytes(tape, race.game.name, rom_for(settings), author)
            write_atomically(asked.movie, contents)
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
    tracks, best_races = game_for(settings).tracks, []
    table = Table("Track", box=box.SIMPLE_HEAD, caption="Times are in frames, 60 to a second.")
    for heading in ("Finished", "Mean time", "Best time", "Scripted driver", "Mean laps"):
        table.add_column(heading, justify="right")
    for name in dict.fromkeys(each.track for each in races):
        here = [each for each in races if each.track == name]
        times = [each.race_frames for each in here if each.race_frames]
        frames = (fmean(times or [0]), min(times, default=0), tracks[name].reference_frames)
        best_races.append(max(here, key=lambda each: rank([each])))
        table.add_row(
            name,
            f"{len(times)}/{len(here)}",
            *(f"{each:,.0f}" if each else "-" for each in frames),
            f"{fmean(each.laps for each in here):.1f}",
        )
    Console().print(table)
    for race in best_races:
        if race.race_frames:
            laps = " ".join(race.lap_game_times or map(str, race.lap_frames))
            print(f"Best on {race.track}: {race.time}, with laps of {laps}")
        for who, time in tracks[race.track].records.items():
            print(f"  {who} on {race.track}: {time}")
    print(f"Finished {sum(each.finished for each in races)} of {len(races)} races.")
