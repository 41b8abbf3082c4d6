"""Greedy episodes of a run's best policy, kept with their film and lines for the report."""

from pathlib import Path

from pydantic import ValidationError

from actors.games.opening import facts_of
from actors.games.racing import RacingEnv
from actors.greedy import rank
from actors.policy import Policy
from hotlap.evaluation import film_best, play, playing
from hotlap.policies import read_policy, weights_file
from hotlap_core.drafts import write_atomically
from hotlap_core.errors import UserError
from hotlap_core.records import AnyEpisode, Race, Record
from hotlap_core.settings import Settings

SHOWCASE_FILE = "showcase.json"
_RACES_PER_TRACK = 3


class Line(Record):
    """One race on a map, in the game's own units."""

    race: Race
    centre: list[tuple[float, float]]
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
    try:
        return Showcase.model_validate_json((run / SHOWCASE_FILE).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None  # it can always be played again


def is_stale(run: Path) -> bool:
    showcase = read_showcase(run)
    return not showcase or showcase.weights_file != weights_file(run, "best").name


def record(run: Path, settings: Settings, races_per_track: int = _RACES_PER_TRACK) -> Showcase:
    """The caller must hold the run's lock, or work for the one who does."""
    path, game = weights_file(run, "best"), facts_of(settings)
    policy = Policy(*read_policy(path))
    game.refuse_misfit(policy.architecture)
    showcase = Showcase(weights_file=path.name, episodes=[], lines={})
    with playing(settings, filmed=True) as environment:
        count = races_per_track * len(game.training_tracks) or len(environment.evaluation_round)
        for episode in play(environment, policy, count):
            showcase.episodes.append(episode)
            if isinstance(environment, RacingEnv) and isinstance(episode, Race):
                best = showcase.lines.get(episode.track)
                if not best or rank([episode]) > rank([best.race]):
                    showcase.lines[episode.track] = Line(
                        race=episode,
                        centre=[(point.real, point.imag) for point in environment.line.points],
                        top_speed=environment.game.rules.top_speed,
                        trail=environment.trail,
                    )
        try:
            film_best(environment, policy, showcase.episodes, video_path(run, showcase))
        except UserError as error:
            showcase.no_video = str(error)
    write_atomically(run / SHOWCASE_FILE, showcase.model_dump_json())
    return showcase
