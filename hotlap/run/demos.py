"""--demos: a run records them once, and keeps them in its folder."""

from pathlib import Path

from actors.games.registry import kind_of
from hotlap_core.config.settings import Settings
from hotlap_core.model.architecture import Architecture
from hotlap_core.storage.checksummed_files import SUFFIX, is_intact
from hotlap_core.storage.weight_files import DEMOS_GROUP, Arrays, write_weights


def stored_demos(run: Path) -> Path | None:
    return next(filter(is_intact, run.absolute().glob(f"{DEMOS_GROUP}-*{SUFFIX}")), None)


def record_demos(settings: Settings, env_steps: int = 0) -> Arrays | None:
    """None if the run has none, or has outgrown them."""
    is_wanted = settings.demos and env_steps < settings.demo_steps
    return kind_of(settings.game).record_demos(settings) if is_wanted else None


def store_demos(run: Path, architecture: Architecture, demos: Arrays | None) -> None:
    if demos:
        write_weights(run, DEMOS_GROUP, architecture, {DEMOS_GROUP: demos})
