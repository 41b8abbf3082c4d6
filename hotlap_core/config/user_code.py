"""The user's own rewards and encoders, named as MODULE:NAME.

A run folder and a head only ever give a name and a hash. The code comes from this user's own path.
"""

import contextlib
import hashlib
import importlib
import sys
import traceback
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hotlap_core.errors import RunError, UserError, unknown
from hotlap_core.processes.user_folders import enter_user_folders, search_user_modules

_THIS_PROCESS = "__main__"
_given_objects: dict[str, Any] = {}
"""Those from a notebook or a script, which no other process could import."""


def _is_users_frame(frame: traceback.FrameSummary) -> bool:
    path = Path(frame.filename)
    ours = ("actors", "hotlap", "hotlap_core", "learner")
    in_hotlap = any(path.is_relative_to(Path(__file__).parents[2] / each) for each in ours)
    only_calls = path.name == "contextlib.py" or path.match("torch/nn/modules/module.py")
    return not (in_hotlap or only_calls or "importlib" in frame.filename)


def failure(name: str, error: Exception) -> RunError:
    """With the traceback of the user's code, and none of Hotlap's."""
    found = traceback.TracebackException.from_exception(error)
    found.stack[:] = filter(_is_users_frame, found.stack)
    return RunError(f"{name} failed.\n{''.join(found.format()).rstrip()}")


@contextlib.contextmanager
def blaming(name: str) -> Iterator[None]:
    try:
        yield
    except (UserError, RunError):
        raise
    except Exception as error:
        raise failure(name, error) from None


def name_of(code: object) -> str:
    """For a function, class or torch module that was passed to the Python interface."""
    own = getattr(code, "__module__", None)
    modules = sorted(sys.modules.copy().items(), key=lambda each: each[0] != own)
    for module_name, module in modules:
        members = getattr(module, "__dict__", {})
        if module_name.strip("_") not in ("main", "mp_main") and members.get("__file__"):
            for name in (name for name, member in list(members.items()) if member is code):
                return f"{module_name}:{name}"
    title = getattr(code, "__name__", type(code).__name__).strip("<>")
    if vars(sys.modules[_THIS_PROCESS]).get(title) is not code:  # or two could share one name
        title += f"_{len(_given_objects)}"
    _given_objects[name := f"{_THIS_PROCESS}:{title}"] = code
    return name


def is_private(name: str) -> bool:
    """Whether only this process can load it."""
    return name.startswith(f"{_THIS_PROCESS}:")


def _source_of(module: str) -> Path | None:
    """It runs none of the module's own code."""
    enter_user_folders()
    search_user_modules()
    importlib.invalidate_caches()
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names:
        raise UserError(f"'{package}' is a module of Python's own. Give your file another name.")
    places: list[str] = []
    for name in dict.fromkeys([package, module]):
        with blaming(module):
            try:
                spec = find_spec(name)
            except ModuleNotFoundError:
                spec = None
        if not spec:
            raise UserError(
                f"Cannot find the module '{module}'. It must be in the working folder, on "
                "PYTHONPATH or installed."
            )
        places = [spec.origin] if spec.origin else list(spec.submodule_search_locations or ())
        for folder in (folder for place in places for folder in Path(place).resolve().parents):
            if (folder / "checkpoints").is_dir() and (folder / "settings.toml").is_file():
                raise UserError(
                    f"{places[0]} is inside the run folder {folder}, and Hotlap runs no code from "
                    "one. If it is yours, move it out, and run the command from there."
                )
    return Path(places[0]) if Path(places[0]).is_file() else None


def load(name: str) -> Any:
    module, _, attribute = name.partition(":")
    if not is_private(name):
        _source_of(module)
        with blaming(f"Importing {module}"):
            importlib.import_module(module)
    code = getattr(sys.modules[module], attribute, _given_objects.get(name))
    if callable(code):
        return code
    if is_private(name):
        raise UserError(
            f"{attribute} was defined in a notebook or a script. Define it there again, and use "
            "this run from there, as with hotlap.evaluate."
        )
    known = [key for key, each in vars(sys.modules[module]).items() if callable(each)]
    raise unknown(f"function in {module}", attribute, known)


def code_hashes(*names: str) -> dict[str, str] | None:
    """Of the file of each MODULE:NAME among these. What that file imports is not covered."""
    found = {}
    for module in sorted({name.partition(":")[0] for name in names if ":" in name}):
        if module != _THIS_PROCESS and (path := _source_of(module)):
            text = path.read_bytes().replace(b"\r\n", b"\n")  # git may have added them
            found[module] = hashlib.sha256(text).hexdigest()[:16]
    return found or None


def refuse_other_code(expected: dict[str, str] | None, fix: str) -> None:
    for module, wanted in (expected or {}).items():
        if (found := (code_hashes(f"{module}:") or {}).get(module)) != wanted:
            raise UserError(
                f"{_source_of(module)} is not the code that the run uses: its hash is {found}, "
                f"not {wanted}. {fix}"
            )
