import os
import shutil
from pathlib import Path

import pytest

from actors.games.opening import open_environment
from hotlap_core.settings import Settings
from tests.emuhawk_host import make_install, write_script

# Taken out of the environment, or it would choose the emulator for every test.
REAL_BIZHAWK = os.environ.pop("HOTLAP_BIZHAWK", None)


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
