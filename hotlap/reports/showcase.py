"""Greedy episodes of a run's best policy, kept with their film and lines for the report."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from actors.games.centre_line import CentreLine
from actors.games.opening import facts_of
from actors.games.racing import RacingEnv
from actors.greedy import rank
from actors.policy import Policy
from hotlap.checkpoints import Checkpoints
from hotlap.evaluation import film_best, play, playing
from hotlap.policies import read_policy, weights_file
from hotlap_core.drafts import write_atomically
from hotlap_core.errors import UserError
from hotlap_core.records import AnyEpisode, Episode, Race, Record
from hotlap_core.settings import Settings

SHOWCASE_FILE = "showcase.json"
_RACES_PER_TRACK = 3


class Line(Record):
    """One race on a map, in the game's own units."""

    race: Race
    centre: list[tuple[float, float]]
    branch: list[tuple[float, float]] | None = None
    """The lap by the other side of a fork."""
    top_speed: int
    trail: list[tuple[int, int, int, int]]
    """x, y, speed and power, at the start and after each step."""


class Showcase(Record):
    weights_file: str
    episodes: list[AnyEpisode]
    lines: dict[str, Line]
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


def _line(environment: RacingEnv, race: Race) -> Line:
    def pairs(line: CentreLine) -> list[tuple[float, float]]:
        return [(point.real, point.imag) for point in line.points]

    line = environment.progress.line
    return Line(
        race=race,
        centre=pairs(line),
        branch=pairs(line.branch) if line.branch else None,
        top_speed=environment.game.rules.top_speed,
        trail=environment.trail,
    )


def record(
    run: Path, settings: Settings, path: Path, races_per_track: int = _RACES_PER_TRACK
) -> Showcase:
    """Plays the policy at `path`. The caller must hold the run's lock, or work for its holder."""
    game, policy = facts_of(settings), Policy(*read_policy(path))
    game.refuse_misfit(policy.architecture)
    showcase = Showcase(weights_file=path.name, episodes=[], lines={})
    with contextlib.ExitStack() as stack:
        try:
            environment = stack.enter_context(playing(settings, filmed=True))
        except Exception as error:  # a Gymnasium game need not take a render mode
            environment, showcase.no_video = stack.enter_context(playing(settings)), _cause(error)
        count = races_per_track * len(game.training_tracks) or len(environment.evaluation_round)
        for episode in play(environment, policy, count):
            showcase.episodes.append(episode)
            if isinstance(environment, RacingEnv) and isinstance(episode, Race):
                best = showcase.lines.get(episode.track)
                if not best or rank([episode]) > rank([best.race]):
                    showcase.lines[episode.track] = _line(environment, episode)
        try:
            if not showcase.no_video:
                film_best(environment, policy, showcase.episodes, video_path(run, showcase))
        except Exception as error:  # of the game's own drawing, the encoder or the disk
            showcase.no_video = _cause(error)
    write_atomically(run / SHOWCASE_FILE, showcase.model_dump_json())
    return showcase
