"""Races a run's stored policies, and shows the results."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from rich import box
from rich.console import Console
from rich.table import Table
from safetensors import SafetensorError
from threadpoolctl import threadpool_limits

from actors.games.opening import game_for, open_environment
from actors.games.racing import RacingEnv
from actors.policy import Policy
from actors.races import PICKING, REPORTING, race, rank
from hotlap.checkpoints import SNAPSHOTS_FOLDER, Checkpoints
from hotlap.run_folder import read_settings
from hotlap.video import filming
from hotlap_core.errors import UserError, match_name
from hotlap_core.messages import Evaluation, Weights
from hotlap_core.recipes import Layer
from hotlap_core.records import Episode
from hotlap_core.sealed_files import SUFFIX, is_whole
from hotlap_core.settings import Settings
from hotlap_core.user_files import writable_path
from hotlap_core.weight_files import read_weights

_MOST_RACES = 100_000


def _weights_file(run: Path, checkpoint: str) -> Path:
    if checkpoint not in ("best", "latest"):
        kept = (run / SNAPSHOTS_FOLDER).glob(f"*{SUFFIX}")
        by_name = {name: path for path in kept for name in (path.name, path.name.rsplit("-", 1)[0])}
        return by_name.get(checkpoint, Path(checkpoint).expanduser())
    checkpoints = Checkpoints(run)
    if not checkpoints.newest:
        raise UserError(f"{run} has no sound checkpoint yet. The first comes within a minute.")
    for manifest in reversed(checkpoints.kept):
        # A run that has not evaluated has only its latest policy.
        best = manifest.best if checkpoint == "best" else None
        path = checkpoints.folder / (best.file if best else manifest.snapshot.learner_file)
        if is_whole(path):
            return path
        print(f"{path} is gone or damaged.", file=sys.stderr)
    raise UserError(f"No {checkpoint} policy of {run} is whole. Try another --checkpoint.")


def load_policy(run: Path, checkpoint: str) -> Policy:
    path = _weights_file(run.expanduser(), checkpoint)
    try:
        return Policy.from_file(path)
    except (OSError, SafetensorError, LookupError, TypeError, ValueError) as error:
        raise UserError(
            f"Cannot read weights from {path}: {str(error).splitlines()[0]}. "
            "--checkpoint takes best, latest, a snapshot such as step-900000, or a weights file."
        ) from None


@contextlib.contextmanager
def _racing(settings: Settings) -> Iterator[RacingEnv]:
    """On one thread, as in an actor: more only spin on matrices this small."""
    with threadpool_limits(1, "blas"), contextlib.closing(open_environment(settings)) as opened:
        yield opened


def race_latest(settings: Settings, checkpoints: Checkpoints) -> Evaluation:
    """Gives the final weights their chance to be the best policy."""
    assert checkpoints.newest
    snapshot = checkpoints.newest.snapshot
    architecture, arrays = read_weights(checkpoints.folder / snapshot.learner_file)
    policy = Policy(architecture)
    policy.load(arrays)
    version = snapshot.counters.updates
    with _racing(settings) as environment:
        tracks = environment.game.training_tracks
        return Evaluation(
            incarnation=0,
            env_steps=snapshot.counters.env_steps,
            weights=Weights(incarnation=0, version=version, arrays=arrays),
            races=[race(environment, policy, track, (PICKING, version)) for track in tracks],
        )


def evaluate(
    run: Path, track: str | None, episodes: int, checkpoint: str, video: Path | None, changes: Layer
) -> list[Episode]:
    if not 1 <= episodes <= _MOST_RACES:
        raise UserError(f"--episodes must be from 1 to {_MOST_RACES:,}.")
    settings = read_settings(run.expanduser(), changes)
    game = game_for(settings)
    tracks = [match_name("track", track, game.tracks)] if track else game.training_tracks
    video = video and writable_path(video, ".mp4", "--video")
    policy = load_policy(run, checkpoint)
    architecture = policy.architecture
    game_takes = (game.view.height, game.view.width), len(game.actions)
    if (architecture.frame_shape, architecture.actions) != game_takes:
        raise UserError(f"These weights are for another view or other actions than {game.name}'s.")
    with _racing(settings) as environment:

        def run_race(number: int) -> Episode:
            return race(environment, policy, tracks[number % len(tracks)], (REPORTING, number))

        races = [run_race(number) for number in range(episodes)]
        if video:
            # Races repeat exactly, so only the best needs to be filmed.
            with filming(environment, video):
                run_race(max(range(episodes), key=lambda number: rank([races[number]])))
    return races


def print_races(run: Path, races: Sequence[Episode]) -> None:
    tracks = game_for(read_settings(run.expanduser())).tracks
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
