"""The `hotlap cluster` commands. Their imports are deferred, so that help stays quick."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

from hotlap.flags import Switch, given, train_flags
from hotlap_core.errors import UserError
from hotlap_core.settings import Settings
from hotlap_core.spelling import expanded
from hotlap_core.user_files import validated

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
    settings: Annotated[Settings | None, Parameter(name="*")] = None,
) -> None:
    """Make this machine the head, and train until stopped or for the length given.

    Args:
        game: racer (the default), fzero, banana, a game file, or a Gymnasium id.
        listen: Admit workers at this ADDRESS or ADDRESS:PORT. The default is loopback only.
        run: The run folder. One that holds a run is resumed.
        config: A TOML file of settings. Flags override it.
        monitoring: Start Prometheus and Grafana.
        foreground: Stay in this process, as a container or a service manager expects.
        dashboard_address: Where Ray's dashboard and the metrics listen. It is for containers.
    """
    from hotlap.cluster import commands
    from hotlap.cluster.state import HeadOrder, State

    flags = train_flags(game, settings)
    if flags.get("serial") or not flags.get("ray", True):
        raise UserError("A cluster runs on Ray. Drop --serial and --no-ray, or use `hotlap train`.")
    order = HeadOrder(
        flags=_as_json(flags),
        config=config and expanded(config).absolute(),
        run=run and expanded(run),
        listen=listen,
        dashboard_address=dashboard_address,
        monitoring=monitoring,
    )
    state = State()
    started = commands.start(state, order, foreground)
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
    rom: Path | None = None,
    bizhawk: Path | None = None,
    emulator: str | None = None,
    actors: int | None = None,
    foreground: Switch = False,
) -> None:
    """Lend this machine's cores to a head, until it leaves.

    Args:
        code: What `cluster up --listen` printed, or - to read it from standard input.
            HOTLAP_CODE stands in for it.
        rom: This machine's copy of the ROM.
        bizhawk: This machine's folder that holds EmuHawk.exe.
        emulator: snes9x or bizhawk.
        actors: Emulators to run here. The default is one for each core.
        foreground: Stay in this process, as a container or a service manager expects.
    """
    from hotlap.cluster import commands
    from hotlap.cluster.addresses import read_code, write_code
    from hotlap.cluster.state import State, WorkerOrder
    from hotlap.cluster.status import print_status

    inherited = os.environ.pop(CODE_VARIABLE, None)
    if not (code := sys.stdin.readline() if code == "-" else code or inherited):
        raise UserError("Give the code that `hotlap cluster up --listen ADDRESS` printed.")
    flags = _as_json(given(rom=rom, bizhawk=bizhawk, emulator=emulator, actors=actors))
    state = State()
    if not commands.start(
        state, WorkerOrder(code=write_code(read_code(code)), flags=flags), foreground
    ):
        print("This machine has joined already. To change how, run `hotlap cluster leave` first.")
    if not foreground:
        print_status(commands.read_status(state))


@app.command
def down() -> None:
    """Save a checkpoint, and stop all that Hotlap's cluster runs on this machine."""
    from hotlap.cluster import commands
    from hotlap.cluster.state import State

    commands.stop(State())


@app.command
def leave() -> None:
    """Take this worker out of the cluster. The run goes on."""
    from hotlap.cluster import commands
    from hotlap.cluster.state import State

    if (state := State()).kind == "head":
        raise UserError("This machine is the head. `hotlap cluster down` stops the run.")
    commands.stop(state)


@app.command
def scale(actors: int, /) -> None:
    """Change the number of actors on this machine, now and for later starts without --actors.

    Args:
        actors: The new number.
    """
    from hotlap.cluster.state import Scale, State

    _as_json({"actors": actors})
    if not (kind := (state := State()).kind):
        raise UserError("No cluster runs on this machine. Use `hotlap cluster up` or `join`.")
    state.write(Scale(kind=kind, actors=actors))
    print(f"This machine will run {actors} actor{'s' * (actors > 1)}.")


@app.command
def status(*, as_json: Annotated[Switch, Parameter(name="--json")] = False) -> None:
    """Show the score's trend, the machines and the bottleneck. Exits with 1 unless it is training.

    Args:
        as_json: Print it as JSON.
    """
    from hotlap.cluster import commands
    from hotlap.cluster.state import State
    from hotlap.cluster.status import address_lines, print_status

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
    """Print the token that Ray's dashboard asks for. It changes with each `up`."""
    from hotlap.cluster.state import RayAccess, State

    if (state := State()).kind != "head" or not (access := state.read(RayAccess)):
        raise UserError("No head runs on this machine. Use `hotlap cluster up`.")
    print(access.token)
