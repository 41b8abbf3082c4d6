import os
import shutil
import signal
import sys
import textwrap
from pathlib import Path

import pytest

from actors.emulators.cores import installed_core
from actors.emulators.snes9x import Snes9x
from actors.games.racing.starts import Starts
from actors.games.registry import open_environment
from hotlap_core.config.settings import Settings
from hotlap_core.processes.system import WINDOWS
from tests.emuhawk_host import make_install, write_script

# Renamed, or it would choose the emulator for every test. pytest's workers inherit the new name.
if named := os.environ.pop("HOTLAP_BIZHAWK", None):
    os.environ["HOTLAP_TEST_BIZHAWK"] = named
REAL_BIZHAWK = os.getenv("HOTLAP_TEST_BIZHAWK")
# A shell's background job ignores Ctrl-C, and nohup a closing terminal. The commands that tests
# interrupt would inherit that, as they do not inherit a handler.
signal.signal(signal.SIGINT, signal.default_int_handler)
if not WINDOWS and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.fixture(scope="session")
def racer():
    """One environment for all tests, so that each start is found once."""
    return open_environment(Settings(), "rgb_array")


@pytest.fixture(scope="session")
def host_folder(tmp_path_factory):
    """A read-only BizHawk folder whose EmuHawk is the test host, which needs no Mono or display."""
    programs = tmp_path_factory.mktemp("programs")
    stand_ins = {"mono": "exit 1", "Xvfb": 'echo 0 >"/dev/fd/$2"; exec sleep 3600'}
    for name, body in stand_ins.items():
        if not shutil.which(name):
            write_script(programs / name, body)
    folder = make_install(tmp_path_factory.mktemp("host") / "Biz Háwk")
    folder.chmod(0o555)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(programs), prepend=os.pathsep)
        yield folder
    folder.chmod(0o755)


@pytest.fixture(scope="session")
def bizhawk(request):
    """The real BizHawk if HOTLAP_BIZHAWK names one, or else the test host."""
    return Path(REAL_BIZHAWK) if REAL_BIZHAWK else request.getfixturevalue("host_folder")


@pytest.fixture(scope="session")
def core():
    """The Snes9x libretro core that HOTLAP_TEST_CORE names, or else the one that pip installs."""
    return Path(os.getenv("HOTLAP_TEST_CORE") or installed_core())


@pytest.fixture(scope="session", autouse=True)
def shared_starts():
    """Driving to a game's mid-track starts is half of a short run, so tests share the result."""
    drive_on, found = Starts._drive_on, {}

    def remembered(self, track, grid, line):
        if not isinstance(self._emulator, Snes9x):
            return drive_on(self, track, grid, line)
        game = self._game.model_dump_json(exclude={"rom", "tracks", "driver", "training"})
        core = self._emulator._core
        key = core.name, core._rom, game, str(self._game.tuning(track)), grid.state, *line.points
        if key not in found:
            found[key] = drive_on(self, track, grid, line)
        return found[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Starts, "_drive_on", remembered)
        yield


@pytest.fixture
def own_module(tmp_path, monkeypatch):
    """Writes a user's module in a new working folder. Its name is forgotten after the test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    names = set()

    def write(source, name="mine"):
        (tmp_path / f"{name}.py").write_text(textwrap.dedent(source))
        names.add(name)
        sys.modules.pop(name, None)

    yield write
    for name in names:
        sys.modules.pop(name, None)
