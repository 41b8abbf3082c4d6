"""The Python interface. Its imports are deferred, so that `import hotlap` stays quick."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hotlap_core.config.parsing import expanded
from hotlap_core.errors import UserError

if TYPE_CHECKING:
    from actors.games.environment import Environment
    from actors.policy import Policy
    from hotlap.polishing.command import Polished
    from hotlap.store.run_folder import Summary
    from hotlap_core.records import Episode, Race


def _refuse_shadowed_packages() -> None:
    for name in ("actors", "learner", "replay_service"):
        spec = find_spec(name)
        ours = Path(__file__).resolve().parent.parent / name / "__init__.py"
        if spec and (not spec.origin or Path(spec.origin).resolve() != ours):
            raise UserError(
                f"{spec.origin or name} hides Hotlap's own package '{name}'. "
                "Rename it, or run Python from another folder."
            )


def _forget_games() -> None:
    """Between two calls, a notebook may have edited its game or registered it again."""
    from actors.games.gymnasium.kind import gymnasium_facts

    gymnasium_facts.cache_clear()


@contextlib.contextmanager
def _as_a_guest() -> Iterator[None]:
    """Libraries that it loads set variables of the environment, and games draw from `random`."""
    _refuse_shadowed_packages()
    from actors.games.global_generators import global_generators_restored

    _forget_games()
    before = dict(os.environ)
    try:
        with global_generators_restored():
            yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


def _path(name: str | Path | None) -> Path | None:
    return expanded(name) if name else None


@_as_a_guest()
def train(
    game: str | Path | None = None,
    *,
    run: str | Path | None = None,
    config: str | Path | None = None,
    **settings: Any,
) -> Summary:
    """Trains an agent in a new run folder, and returns the run's totals.

    Args:
        game: "racer" (the default), "racer-pro", "fzero", "banana", a file, or a Gymnasium id.
        run: The folder. The default is a new one under ./runs, which the result's `run` names.
        config: A TOML file of settings.
        **settings: Any setting, such as `steps=20_000` or `weights="runs/other"`, over `config`'s.

    Raises:
        UserError: For a mistake in the arguments or their files, before anything starts.
        RunError: If the run cannot go on. Its last checkpoint stands.
        KeyboardInterrupt: If it was interrupted, once it has saved.
    """
    from hotlap.run import prepare, training

    chosen = settings | ({"game": str(game)} if game else {})
    with prepare.new_run(chosen, _path(config), _path(run)) as prepared:
        return training.train_and_report(prepared)


@_as_a_guest()
def resume(run: str | Path, **settings: Any) -> Summary:
    """Continues a run from its newest checkpoint. `steps` and `minutes` are new totals."""
    from hotlap.run import prepare, training

    with prepare.resumed_run(Path(run), settings) as prepared:
        return training.train_and_report(prepared)


@_as_a_guest()
def evaluate(
    run: str | Path,
    *,
    track: str | None = None,
    episodes: int = 30,
    checkpoint: str | Path = "best",
    seed: int = 0,
    clean_start: bool = False,
    video: str | Path | None = None,
    game_only: bool = False,
    movie: str | Path | None = None,
    **settings: Any,
) -> list[Episode]:
    """Plays a run's policy greedily. A race starts on the grid, and its result is a `Race`.

    Args:
        run: The run folder.
        track: One track. The default is the training tracks in turn.
        episodes: Episodes in all.
        checkpoint: As in `load_policy`.
        seed: Picks another series of random openings.
        clean_start: Race once on each track, with no random opening.
        video: An .mp4 or .gif file for the best episode.
        game_only: Film a race at 60 frames a second, without the agent's view.
        movie: A .bk2 file for the best race.
        **settings: Changes to the run's, such as `rom` or `emulator`.
    """
    from hotlap.evaluation.episodes import Evaluation, evaluate_run

    asked = Evaluation(
        track, episodes, str(checkpoint), seed, clean_start, _path(video), game_only, _path(movie)
    )
    return evaluate_run(Path(run), asked, settings)[0]


@_as_a_guest()
def polish(
    run: str | Path,
    *,
    track: str | None = None,
    minutes: float = 10.0,
    movie: str | Path | None = None,
    video: str | Path | None = None,
    cluster: bool = False,
    **settings: Any,
) -> Polished:
    """Searches for the quickest race on a track, going on from any earlier search of this run."""
    from hotlap.polishing import command

    outputs = _path(movie), _path(video)
    return command.polish(expanded(run), track, minutes, *outputs, cluster, settings)


@_as_a_guest()
def playback(
    movie: str | Path,
    game: str | Path | None = None,
    *,
    video: str | Path | None = None,
    **settings: Any,
) -> Race:
    """Plays a .bk2 movie from power-on. The default game is the bundled one that has its ROM."""
    from actors.games.racing.movies import bundled_game_of
    from hotlap.evaluation.playback import play_movie
    from hotlap.run.resolve_settings import resolve_settings

    chosen = settings | {"game": str(game or bundled_game_of(expanded(movie)))}
    return play_movie(resolve_settings(chosen), expanded(movie), _path(video)).race


@_as_a_guest()
def load_policy(run: str | Path, checkpoint: str | Path = "best") -> Policy:
    """A run's greedy policy. It loads no Ray, and torch only for a torch encoder.

    Args:
        run: The run folder.
        checkpoint: "best", "latest", a snapshot such as "step-900000", or a weights file.
    """
    from actors.policy import Policy
    from hotlap.evaluation.best_policy import find_policy
    from hotlap.store.policies import read_policy

    return Policy(*read_policy(find_policy(expanded(run), str(checkpoint)).path))


@_as_a_guest()
def report(
    *runs: str | Path, output: str | Path | None = None, against: str | Path | None = None
) -> Path:
    """Writes the page of one run, or of several overlaid, and returns its path.

    Races are compared with the scripted driver's, or those of `against`: a run or a .bk2 movie.
    """
    from hotlap.reports import command

    return command.report(list(map(Path, runs)), _path(output), _path(against))


@_as_a_guest()
def export(run: str | Path, *, onnx: str | Path, checkpoint: str | Path = "best") -> Path:
    """Writes a run's policy as an ONNX model, and returns its path."""
    from hotlap.evaluation.export import export_run

    return export_run(expanded(run), expanded(onnx), str(checkpoint))


@_as_a_guest()
def prune(run: str | Path) -> int:
    """Deletes a run's saved replay, and returns the number of bytes that this frees."""
    from hotlap.store import run_folder

    return run_folder.prune(expanded(run))


def make_environment(game: str, render_mode: str | None = None, **settings: Any) -> Environment:
    """The game as a Gymnasium environment whose observations are what a policy reads."""
    _refuse_shadowed_packages()
    from actors.games.registry import open_environment
    from hotlap.run.resolve_settings import resolve_settings

    _forget_games()
    chosen = resolve_settings(settings | {"game": game})
    if chosen.recipe == "default":  # an environment's reward does not follow the trainer's tuning
        chosen = chosen.model_copy(update={"mishap_penalty": settings.get("mishap_penalty")})
    return open_environment(chosen, render_mode)
