"""Greedy episodes of a run's best policy, kept with their film and lines for the report."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from actors.games.registry import facts_of
from actors.greedy import playing, rank
from actors.policy import Policy
from hotlap.evaluation.endless_episodes import in_proportion, shorten_video
from hotlap.evaluation.episodes import play, record_best_episode
from hotlap.store.checkpoints import Checkpoints
from hotlap.store.policies import read_policy, weights_file
from hotlap_core.config.settings import Settings
from hotlap_core.errors import UserError
from hotlap_core.records import AnyEpisode, Episode, RaceMap, Record
from hotlap_core.storage.atomic_write import write_atomically

SHOWCASE_FILE = "showcase.json"
_RACES_PER_TRACK = 3


class Showcase(Record):
    weights_file: str
    episodes: list[AnyEpisode]
    lines: dict[str, RaceMap]
    """The best race on each track."""
    no_video: str | None = None
    """Why there is none."""


def video_path(run: Path, showcase: Showcase) -> Path:
    return run / f"best-{'race' if showcase.lines else 'episode'}.mp4"


def read_showcase(run: Path) -> Showcase | None:
    """None unless it is of the policy that is the best now. It can always be played again."""
    with contextlib.suppress(FileNotFoundError, ValidationError, UserError):
        showcase = Showcase.model_validate_json((run / SHOWCASE_FILE).read_bytes())
        # The latest weights are only ever shown once they have been judged the best.
        if showcase.weights_file in (weights_file(run, each).name for each in ("best", "latest")):
            return showcase
    return None


def best_episodes(run: Path, showcase: Showcase | None) -> Sequence[Episode]:
    """The showcase's, or else those that picked the best policy."""
    played = showcase or Checkpoints(run).best
    return played.episodes if played else []


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"


def record(
    run: Path, settings: Settings, path: Path, races_per_track: int = _RACES_PER_TRACK
) -> Showcase:
    """Plays the policy at `path`. The caller must hold the run's lock, or work for its holder."""
    game, policy = facts_of(settings), Policy(*read_policy(path))
    game.check_fits(policy.architecture)
    showcase = Showcase(weights_file=path.name, episodes=[], lines={})
    with contextlib.ExitStack() as stack:
        try:
            environment = stack.enter_context(playing(settings, rendered=True))
        except Exception as error:  # a Gymnasium game need not take a render mode
            environment, showcase.no_video = stack.enter_context(playing(settings)), _cause(error)
        count = races_per_track * len(game.training_tracks) or len(environment.evaluation_round)
        newest = Checkpoints(run).newest
        run_steps = newest.state.counters.env_steps if newest else 0
        for episode in in_proportion(environment, play(environment, policy, count), run_steps):
            showcase.episodes.append(episode)
            if line := environment.race_map():
                best = showcase.lines.get(line.race.track)
                if not best or rank([line.race]) > rank([best.race]):
                    showcase.lines[line.race.track] = line
        try:
            if not showcase.no_video:
                shorten_video(environment, max(showcase.episodes, key=lambda each: rank([each])))
                record_best_episode(
                    environment, policy, showcase.episodes, video_path(run, showcase)
                )
        except Exception as error:  # of the game's own drawing, the encoder or the disk
            showcase.no_video = _cause(error)
    write_atomically(run / SHOWCASE_FILE, showcase.model_dump_json())
    return showcase
