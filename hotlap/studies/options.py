"""The options that `compare` and `sweep` share. Their docstrings are the commands' help."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class StudyOptions:
    run: Path | None = None
    """Folder for the study's runs and results. Default: one in ./runs."""
    config: Path | None = None
    """TOML file of settings that every run of the study shares."""
    episodes: int | None = None
    """Evaluation episodes that score each training run. Default: 30, or 5 races per track."""
    jobs: int | None = None
    """Number of training runs at once on this machine. Default: one per core."""
