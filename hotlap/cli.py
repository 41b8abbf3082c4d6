"""The hotlap command."""

import json
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import App, CycloptsError, Parameter, ValidationError
from pydantic import ValidationError as SettingsError

from hotlap import api
from hotlap.cluster.cli import app as cluster_app
from hotlap.flags import NO_EMULATOR_FLAGS, EmulatorFlags, Switch, given, train_flags
from hotlap.studies.cli import compare, sweep
from hotlap_core.errors import RunError, UserError
from hotlap_core.settings import Settings
from hotlap_core.user_files import explain

app = App(name="hotlap", help="Trains agents to drive SNES racing games from pixels.")
app.command(cluster_app)
app.command(compare)
app.command(sweep)


@app.command
def train(
    game: str | None = None,
    /,
    *,
    run: Path | None = None,
    config: Path | None = None,
    settings: Annotated[Settings | None, Parameter(name="*")] = None,
) -> None:
    """Train an agent.

    Args:
        game: racer (the default), racer-pro, fzero, banana, a game file, or a Gymnasium id.
        run: A new folder for the results. The default is under ./runs.
        config: A TOML file of settings, such as another run's settings.toml. Flags override it.
    """
    api.train(run=run, config=config, **train_flags(game, settings))


@app.command
def resume(
    run: Path,
    /,
    *,
    steps: int | None = None,
    minutes: float | None = None,
    actors: int | None = None,
    serial: bool | None = None,
    ray: bool | None = None,
    replay_capacity: int | None = None,
    learning_rate: float | None = None,
    device: str | None = None,
    cuda_graph: bool | None = None,
    machine: EmulatorFlags = NO_EMULATOR_FLAGS,
) -> None:
    """Continue a run from its newest checkpoint.

    Args:
        run: The run folder.
        steps: A new total of steps.
        minutes: A new total of minutes.
        actors: Another number of emulators.
        serial: Whether to run every role in this process.
        ray: Whether to start the roles under Ray.
        replay_capacity: Another size of replay. A smaller one keeps the newest steps.
        learning_rate: Another step size.
        device: Another device for the learner.
        cuda_graph: Whether to replay a GPU's update as one graph.
    """
    changes = given(steps=steps, minutes=minutes, actors=actors, serial=serial, ray=ray)
    changes |= given(replay_capacity=replay_capacity, learning_rate=learning_rate, device=device)
    api.resume(run, **changes, **given(cuda_graph=cuda_graph, **vars(machine)))


@app.command(name="eval")
def evaluate(
    run: Path,
    /,
    *,
    track: str | None = None,
    episodes: int = 30,
    checkpoint: str = "best",
    video: Path | None = None,
    machine: EmulatorFlags = NO_EMULATOR_FLAGS,
    as_json: Annotated[Switch, Parameter(name="--json")] = False,
) -> None:
    """Play a run's policy greedily. Races start on the grid.

    Args:
        run: The run folder.
        track: One track. The default is the training tracks in turn.
        episodes: Episodes in all.
        checkpoint: best, latest, a snapshot such as step-900000, or the path of a weights file.
        video: Film the best episode to this .mp4 or .gif file.
        as_json: Print every episode as JSON, in place of the table.
    """
    from hotlap import evaluation

    changes = given(**vars(machine))
    played, step = evaluation.evaluate(run, track, episodes, checkpoint, video, changes)
    if as_json:
        print(json.dumps({"policy_step": step, "episodes": [each.model_dump() for each in played]}))
        return
    if step is not None:
        print(f"This is the policy after {step:,} steps of training.")
    evaluation.print_episodes(run, played)


@app.command
def report(*runs: Path, output: Path | None = None) -> None:
    """Write a page of curves, races, maps and settings. Several runs are overlaid.

    Args:
        runs: Up to 12 run folders.
        output: An .html file. The default is the run's report.html, or ./comparison.html.
    """
    print(f"Report: {api.report(*runs, output=output)}")


@app.command
def watch(
    run: Path,
    /,
    *,
    track: str | None = None,
    port: int = 0,
    machine: EmulatorFlags = NO_EMULATOR_FLAGS,
) -> None:
    """Watch a run's newest policy in a browser, during training or after.

    Args:
        run: The run folder.
        track: One track. The default is the training tracks in turn.
        port: The page's port on loopback. 0 is any free one.
    """
    from hotlap.viewing import watching

    watching.watch(run, track, port, given(**vars(machine)))


@app.command
def play(
    game: str | None = None,
    /,
    *,
    track: str | None = None,
    power_on: Switch = False,
    run: Path | None = None,
    port: int = 0,
    machine: EmulatorFlags = NO_EMULATOR_FLAGS,
    any_rom: Switch = False,
    start: Annotated[list[Path] | None, Parameter(negative=())] = None,
) -> None:
    """Race in a browser against the agent's time, and save starts to train from.

    Args:
        game: racer (the default), racer-pro, fzero or a game file.
        track: The default is the first training track.
        power_on: Begin at power-on, and go through the menus yourself.
        run: The run whose game and times to take. The default is the game's newest in ./runs.
        port: The page's port on loopback. 0 is any free one.
        any_rom: Accept a ROM whose hash is not the game file's.
        start: A saved start to race from.
    """
    from hotlap.viewing import driving

    flags = given(game=game, **vars(machine), start=start)
    driving.play(flags | given(any_rom=any_rom or None), run, track, power_on, port)


@app.command
def check(
    game: str | None = None,
    /,
    *,
    machine: EmulatorFlags = NO_EMULATOR_FLAGS,
    any_rom: Switch = False,
    start: Annotated[list[Path] | None, Parameter(negative=())] = None,
    sheet: Path | None = None,
    watch: Switch = False,
) -> None:
    """Prove that a game, its ROM and the emulator work together, by racing a scripted driver.

    Args:
        game: racer (the default), racer-pro, fzero, banana, a game file, or a Gymnasium id.
        any_rom: Accept a ROM whose hash is not the game file's.
        start: A saved start or save state to check in place of the game's training tracks.
        sheet: Where to write the picture of what the agent sees. The default is check-GAME.png.
            A .json file for bug reports goes beside it.
        watch: Print the game's variables through the menus and a race, in place of the checks.
    """
    from actors.games.opening import is_racing
    from hotlap import check_command
    from hotlap.choosing import choose_settings

    flags = given(game=game, **vars(machine), start=start)
    settings = choose_settings(flags | {"any_rom": any_rom})
    if not is_racing(settings.game):
        if watch or sheet:
            raise UserError("--watch and --sheet are only for races.")
        check_command.check_gymnasium(settings)
    elif watch:
        check_command.watch(settings)
    else:
        check_command.check(settings, sheet)


def main() -> None:
    try:
        app(print_error=False, exit_on_error=False)
    except (CycloptsError, UserError, RunError, OSError) as error:
        message = str(error)
        if isinstance(error, ValidationError) and isinstance(error.__cause__, SettingsError):
            message = explain(error.__cause__, Settings)
        print(f"hotlap: {message}", file=sys.stderr)
        sys.exit(2 if isinstance(error, CycloptsError | UserError) else 1)
