"""The `hotlap compare` and `hotlap sweep` commands. Deferred imports keep help quick."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hotlap.flags import Switch, given, train_flags
from hotlap_core.settings import Settings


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
    settings: Annotated[Settings | None, Parameter(name="*")] = None,
) -> None:
    """Train variants over seeds for equal steps, and say which differ. Repeat it to resume.

    Args:
        game: racer (the default), fzero, banana, a game file, or a Gymnasium id.
        variants: A list with commas of plain, double, dueling, both, recipes, settings files
            and NAME=VALUE. + joins several into one. The default is the first four.
        seeds: How many, counting up from --seed.
        run: The folder for the results. The default is under ./runs.
        config: A TOML file of settings for all variants.
        episodes: Greedy episodes after each trial. The default is 30, or 5 races a track.
        jobs: Trials at once on this machine. The default is one for each core.
        cluster: Also use the workers of the cluster that this machine is the head of.
    """
    from hotlap.studies import compare

    options = given(variants=variants, run=run, config=config, episodes=episodes, jobs=jobs)
    compare.compare(train_flags(game, settings), seeds=seeds, cluster=cluster, **options)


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
    settings: Annotated[Settings | None, Parameter(name="*")] = None,
) -> None:
    """Search settings, and write the winner as a file for --config. Repeat it to resume.

    Args:
        game: racer (the default), fzero, banana, a game file, or a Gymnasium id.
        vary: NAME=A,B,C for a grid, or NAME=LOW..HIGH for random draws. It can be repeated.
        samples: Random draws for each point of the grid. The default is 10.
        seeds: How many each candidate is trained on, counting up from --seed.
        early_stopping: Stop the weaker half at a quarter of the steps, and again at half.
        run: The folder for the results. The default is under ./runs.
        config: A TOML file of settings for all candidates.
        episodes: Greedy episodes that judge a trial. The default is 30, or 5 races a track.
        jobs: Candidates at once. The default is one for each core.
    """
    from hotlap.studies import sweep

    options = given(samples=samples, run=run, config=config, episodes=episodes, jobs=jobs)
    flags = train_flags(game, settings)
    sweep.sweep(flags, vary or [], seeds=seeds, early_stopping=early_stopping, **options)
