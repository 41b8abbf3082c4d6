"""The `hotlap compare` and `hotlap sweep` commands."""

from typing import Annotated

from cyclopts import Parameter

from hotlap.cli.flags import Switch, TrainFlags, given
from hotlap.studies.options import StudyOptions

_Options = Annotated[StudyOptions | None, Parameter(name="*")]


def compare(
    game: str | None = None,
    /,
    *,
    variants: str = "plain,double,dueling,both",
    seeds: int = 5,
    options: _Options = None,
    cluster: Switch = False,
    settings: TrainFlags = None,
) -> None:
    """Train variants of the settings on several seeds, and compare them. Run it again to resume.

    Args:
        game: racer (the default), racer-pro, fzero, banana, a game file, or a Gymnasium id.
        variants: Comma-separated variants to compare. Each is a recipe, a settings file,
            NAME=VALUE, or a kind of DQN: plain, double, dueling or both. + joins several.
        seeds: Number of seeds to train each variant on, counting up from --seed.
        cluster: Also train on the machines that have joined this machine's `hotlap cluster up`.
    """
    from hotlap.studies.compare import compare

    compare(given(settings, game=game), options or StudyOptions(), variants, seeds, cluster)


def sweep(
    game: str | None = None,
    /,
    *,
    vary: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    samples: int | None = None,
    seeds: int = 1,
    early_stopping: bool = True,
    options: _Options = None,
    settings: TrainFlags = None,
) -> None:
    """Search for the best settings, and write them to best.toml. Run it again to resume.

    Args:
        game: racer (the default), racer-pro, fzero, banana, a game file, or a Gymnasium id.
        vary: Setting to search: NAME=A,B,C tries each, NAME=LOW..HIGH draws at random. Repeatable.
        samples: Draws from the --vary ranges for each combination of listed values. Default: 10.
        seeds: Number of seeds to train each candidate on, counting up from --seed.
        early_stopping: Stop the weaker half of the candidates after 25% and 50% of the steps.
    """
    from hotlap.studies.sweep import sweep

    flags = given(settings, game=game)
    sweep(flags, options or StudyOptions(), vary or [], samples, seeds, early_stopping)
