"""The `hotlap cluster` commands."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

from hotlap.cli.flags import JsonSwitch, Switch, TrainFlags, WorkerFlags, given
from hotlap.cluster import commands
from hotlap.cluster.addresses import read_code, write_code
from hotlap.cluster.state import HeadRequest, RayAccess, Scale, State, WorkerRequest
from hotlap.cluster.status import address_lines, print_status
from hotlap_core.config.parsing import expanded
from hotlap_core.config.settings import Settings
from hotlap_core.config.user_files import validated
from hotlap_core.errors import UserError

CODE_VARIABLE = "HOTLAP_CODE"
app = App(name="cluster", help="Train in the background, with dashboards, on one machine or many.")


def _as_json(flags: dict[str, Any]) -> dict[str, Any]:
    return validated(Settings, flags, "Settings").model_dump(mode="json", exclude_unset=True)


@app.command
def up(
    game: str | None = None,
    /,
    *,
    listen: str | None = None,
    run: Path | None = None,
    config: Path | None = None,
    monitoring: bool = True,
    foreground: Switch = False,
    dashboard_address: str = "127.0.0.1",
    settings: TrainFlags = None,
) -> None:
    """Train in the background on this machine, the head, until `down`, --steps or --minutes.

    Args:
        game: racer (the default), racer-pro, fzero, banana, a game file, or a Gymnasium id.
        listen: Let other machines join at this one's ADDRESS or ADDRESS:PORT. Default: none can.
        run: Run folder. If it holds a run, that run is resumed. Default: a new one in ./runs.
        config: TOML file of settings, such as another run's settings.toml. Flags override it.
        monitoring: Start Prometheus and Grafana, to chart the run in a browser.
        foreground: Do not go into the background. Use it under Docker or systemd.
        dashboard_address: Address for Ray's dashboard and /metrics. Change it only in a container.
    """
    flags = given(settings, game=game)
    if flags.get("serial") or not flags.get("ray", True):
        raise UserError("A cluster runs on Ray. Drop --serial and --no-ray, or use `hotlap train`.")
    request = HeadRequest(
        flags=_as_json(flags),
        config=config and expanded(config).absolute(),
        run=run and expanded(run),
        listen=listen,
        dashboard_address=dashboard_address,
        monitoring=monitoring,
    )
    state = State()
    started = commands.start(state, request, foreground)
    if (now := commands.read_status(state)).phase != "down" and not foreground:
        if started:
            print("The cluster is up. `hotlap cluster status` shows it, and `down` stops it.")
        else:
            print(f"The cluster is up already, training {now.run}. Nothing was changed.")
        commands.print_addresses(state, now)


@app.command
def join(
    code: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    foreground: Switch = False,
    settings: WorkerFlags = None,
) -> None:
    """Run actors on this machine for a cluster on another, until `hotlap cluster leave`.

    Args:
        code: The join code that `hotlap cluster up --listen` printed on the head, or - to read it
            from standard input. Default: $HOTLAP_CODE.
        foreground: Do not go into the background. Use it under Docker or systemd.
    """
    inherited = os.environ.pop(CODE_VARIABLE, None)
    if not (code := sys.stdin.readline() if code == "-" else code or inherited):
        raise UserError("Give the code that `hotlap cluster up --listen ADDRESS` printed.")
    flags = _as_json(given(settings))
    state = State()
    if not commands.start(
        state, WorkerRequest(code=write_code(read_code(code)), flags=flags), foreground
    ):
        print("This machine has joined already. To change how, run `hotlap cluster leave` first.")
    if not foreground:
        print_status(commands.read_status(state))


@app.command
def down() -> None:
    """Save a checkpoint, and stop all that Hotlap's cluster runs on this machine."""
    commands.stop(State())


@app.command
def leave() -> None:
    """Take this worker machine out of its cluster. The run goes on without it."""
    if (state := State()).kind == "head":
        raise UserError("This machine is the head. `hotlap cluster down` stops the run.")
    commands.stop(state)


@app.command
def scale(actors: int, /) -> None:
    """Change the number of actors on this machine, now and for later starts without --actors.

    Args:
        actors: Number of actors to run on this machine. Each plays its own copy of the game.
    """
    _as_json({"actors": actors})
    if not (kind := (state := State()).kind):
        raise UserError("No cluster runs on this machine. Use `hotlap cluster up` or `join`.")
    state.write(Scale(kind=kind, actors=actors))
    print(f"This machine will run {actors} actor{'s' * (actors > 1)}.")


@app.command
def status(*, as_json: JsonSwitch = False) -> None:
    """Show the run's score trend, machines and bottleneck. Exits with 1 if it is not training.

    Args:
        as_json: Print the status as JSON instead of text.
    """
    now = commands.read_status(state := State())
    if as_json:
        print(now.model_dump_json(indent=2))
    else:
        print_status(now)
        for line in address_lines(now) if state.kind == "head" else ():
            print(line)
    sys.exit(now.phase != "training")


@app.command
def token() -> None:
    """Print the token for logging in to Ray's dashboard. Each `cluster up` makes a new one."""
    if (state := State()).kind != "head" or not (access := state.read(RayAccess)):
        raise UserError("No head runs on this machine. Use `hotlap cluster up`.")
    print(access.token)
