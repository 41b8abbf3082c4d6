"""Finds the Gymnasium environment that a user means, and makes it."""

import importlib
import warnings
from importlib.util import find_spec
from typing import Any

import gymnasium

from actors.games.global_generators import global_generators_restored, seed_global_generators
from actors.games.gymnasium.relative_files import OPENED_AT_IMPORT, watching_files
from hotlap_core.errors import UserError, unknown
from hotlap_core.processes.user_folders import enter_user_folders, search_user_modules

_ATARI_PACKAGE = "ale_py"
_ATARI_FIX = "Install Hotlap's atari extra: pip install ale-py opencv-python-headless"


def _import(module: str) -> None:
    enter_user_folders()
    search_user_modules()
    try:
        with watching_files(OPENED_AT_IMPORT[module]):
            importlib.import_module(module)
    except Exception as error:
        raise UserError(
            f"Cannot import '{module}': {error}. It must be in the working folder, on PYTHONPATH "
            "or installed."
        ) from error


def _registered(name: str) -> str | None:
    """In any letter case. Without a version, the newest."""
    specs = sorted(gymnasium.registry.values(), key=lambda spec: spec.version or 0)
    ids = {spec.id.removesuffix(f"-v{spec.version}").casefold(): spec.id for spec in specs}
    ids |= {spec.id.casefold(): spec.id for spec in specs}
    return name if name in gymnasium.registry else ids.get(name.casefold())


def find_id(name: str, other_games: list[str]) -> str:
    """The id as Gymnasium spells it, with its `module:` if it has one."""
    module, colon, wanted = name.strip().rpartition(":")
    if module:
        _import(module)
    elif not _registered(wanted):
        if find_spec(_ATARI_PACKAGE):
            importlib.import_module(_ATARI_PACKAGE)
        elif wanted.upper().startswith("ALE/"):
            raise UserError(f"{wanted} needs ale-py. {_ATARI_FIX}")
    if not (found := _registered(wanted)):
        choices = ", ".join([*other_games, "a game file, or a Gymnasium id such as CartPole-v1"])
        error = unknown("game", wanted, [*other_games, *gymnasium.registry], choices)
        own = "Name a game of your own as module:Id, with the module that registers it."
        raise UserError(f"{error} {f'{module} does not register it.' if module else own}")
    return module + colon + found


def _package(source: str) -> str:
    entry_point: Any = gymnasium.spec(source.rpartition(":")[2]).entry_point
    place = entry_point if isinstance(entry_point, str) else entry_point.__module__
    return str(place.partition(":")[0].partition(".")[0])


def is_atari(source: str) -> bool:
    return _package(source) == _ATARI_PACKAGE


def known_to_other_processes(source: str) -> bool:
    """False for one that only the caller's own program has registered."""
    return ":" in source or _package(source) in ("gymnasium", _ATARI_PACKAGE)


@global_generators_restored()
def make(
    source: str, render_mode: str | None, arguments: dict[str, Any]
) -> gymnasium.Env[Any, Any]:
    """It has no step limit, which is for the caller to keep. Atari is preprocessed as is usual."""
    atari = is_atari(source := find_id(source, []))
    options: dict[str, Any] = {"render_mode": render_mode} if render_mode else {}
    if atari:
        if not find_spec("cv2"):
            raise UserError(f"{source} needs OpenCV. {_ATARI_FIX}")
        ale = importlib.import_module(_ATARI_PACKAGE)
        ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)
        options |= {"frameskip": 1, "obs_type": "grayscale"}
    # A level that the constructor draws is then the same in every actor, and in `eval`.
    seed_global_generators(0)
    try:
        with warnings.catch_warnings():
            # Hotlap asks every game for pictures, and says itself when there is no video.
            warnings.filterwarnings("ignore", ".*not in the possible render_modes")
            made = gymnasium.make(source, -1, disable_env_checker=True, **arguments, **options)
    except Exception as error:
        cause = str(error).partition("\n")[0].partition(" was raised from the environment")[0]
        refused = "render_mode" in cause or cause.endswith("takes no arguments")
        if render_mode and isinstance(error, TypeError) and refused:
            raise UserError(
                f"{source} cannot be recorded: its constructor must take render_mode='rgb_array'."
            ) from error
        fix = ". --game-arg NAME=VALUE passes it an argument." * ("argument" in cause)
        raise UserError(f"Cannot make {source}: {cause}{fix}") from error
    return gymnasium.wrappers.AtariPreprocessing(made) if atari else made
