"""The Python interface. Its imports are deferred, so that `import hotlap` stays quick."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hotlap_core.errors import UserError

if TYPE_CHECKING:
    from actors.games.playable import Playable
    from actors.policy import Policy
    from hotlap.run_folder import Summary
    from hotlap_core.records import Episode


def _refuse_shadowed_packages() -> None:
    for name in ("actors", "learner", "replay_service"):
        spec = find_spec(name)
        ours = Path(__file__).resolve().parent.parent / name / "__init__.py"
        if spec and (not spec.origin or Path(spec.origin).resolve() != ours):
            raise UserError(
                f"{spec.origin or name} hides Hotlap's own package '{name}'. "
                "Rename it, or run Python from another folder."
            )


def train(
    game: str | None = None,
    *,
    run: str | Path | None = None,
    config: str | Path | None = None,
    **settings: Any,
) -> Summary:
    """Trains in a new run folder. Keywords are the settings, which override `config`'s."""
    _refuse_shadowed_packages()
    from hotlap import jobs, training

    chosen = settings | ({"game": str(game)} if game else {})
    file, folder = Path(config) if config else None, Path(run).expanduser() if run else None
    with jobs.begun(chosen, file, folder) as job:
        return training.carry_out(job)


def resume(run: str | Path, **settings: Any) -> Summary:
    """Continues a run from its newest checkpoint. `steps` and `minutes` are new totals."""
    _refuse_shadowed_packages()
    from hotlap import jobs, training

    with jobs.resumed(Path(run), settings) as job:
        return training.carry_out(job)


def evaluate(
    run: str | Path,
    *,
    track: str | None = None,
    episodes: int = 30,
    checkpoint: str = "best",
    video: str | Path | None = None,
    **settings: Any,
) -> list[Episode]:
    """Plays greedily. Races are from the grid, on `track` or on the training tracks in turn."""
    _refuse_shadowed_packages()
    from hotlap import evaluation

    film = Path(video) if video else None
    return evaluation.evaluate(Path(run), track, episodes, checkpoint, film, settings)


def load_policy(run: str | Path, checkpoint: str = "best") -> Policy:
    """`checkpoint` is "best", "latest" or the path of a weights file."""
    _refuse_shadowed_packages()
    from hotlap import evaluation

    return evaluation.load_policy(Path(run), checkpoint)


def make_environment(game: str, render_mode: str | None = None, **settings: Any) -> Playable:
    """The game as a Gymnasium environment whose observations are what a policy reads."""
    _refuse_shadowed_packages()
    from actors.games.opening import open_environment
    from hotlap.choosing import choose_settings

    return open_environment(choose_settings(settings | {"game": game}), render_mode)
