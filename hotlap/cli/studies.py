"""The `hotlap compare` and `hotlap sweep` commands."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hotlap.cli.flags import Switch, TrainFlags, given


def compare(
    game: str | None = None,
    /,
    *,
    variants: str | None = None,
    seeds: int = 5,
    run: Path | None = None,
    config: Path | None = None,
    episodes: int | None = None,
    jobs: int | None = None,
    cluster: Switch = False,
    settings: TrainFlags = None,
) -> None:
    """Train variants of the settings on several seeds, and compare them. Run it again to resume.

    Args:
        game: racer (the default), racer-pro, fzero, banana, a game file, or a Gymnasium id.
        variants: Comma-separated variants to compare. Each is a recipe, a settings file,
            NAME=VALUE, several joined by +, or one of the defaults: plain, double, dueling, both.
        seeds: Number of seeds to train each variant on, counting up from --seed.
        run: Folder for the study's runs and results. Default: one in ./runs.
        config: TOML file of settings that all variants share.
        episodes: Evaluation episodes after each training run. Default: 30, or 5 races per track.
        jobs: Number of training runs at once on this machine. Default: one per core.
        cluster: Also train on the machines that have joined this machine's `hotlap cluster up`.
    """
    from hotlap.studies.compare import compare

    options = given(variants=variants, run=run, config=config, episodes=episodes, jobs=jobs)
    compare(given(settings, game=game), seeds=seeds, cluster=cluster, **options)


def sweep(
    game: str | None = None,
    /,
    *,
    vary: Annotated[list[str] | None, Parameter(negative=(), consume_multiple=True)] = None,
    samples: int | None = None,
    seeds: int = 1,
    early_stopping: bool = True,
    run: Path | None = None,
    config: Path | None = None,
    episodes: int | None = None,
    jobs: int | None = None,
    settings: TrainFlags = None,
) -> None:
    """Search for the best settings, and write them to best.toml. Run it again to resume.

    Args:
        game: racer (the default), racer-pro, fzero, banana, a game file, or a Gymnasium id.
        vary: Setting to search: NAME=A,B,C tries each, NAME=LOW..HIGH draws at random. Repeatable.
        samples: Draws from the --vary ranges for each combination of listed values. Default: 10.
        seeds: Number of seeds to train each candidate on, counting up from --seed.
        early_stopping: Stop the weaker half of the candidates after 25% and 50% of the steps.
        run: Folder for the study's runs and results. Default: one in ./runs.
        config: TOML file of settings that all candidates share.
        episodes: Evaluation episodes that score each candidate. Default: 30, or 5 races per track.
        jobs: Number of candidates to train at once. Default: one per core.
    """
    from hotlap.studies.sweep import sweep

    options = given(samples=samples, run=run, config=config, episodes=episodes, jobs=jobs)
    sweep(
        given(settings, game=game),
        vary or [],
        seeds=seeds,
        early_stopping=early_stopping,
        **options,
    )
