import os
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import hotlap
from tests.hotlap.commands import QUICK, summary_of
from tests.systems import CHECKOUT


def run(*command, cwd=None):
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.check_output(list(map(str, command)), cwd=cwd, env=clean, timeout=280)


def test_the_wheel_has_every_data_file_and_trains_outside_the_checkout(tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=CHECKOUT)
    [wheel], home, empty = tmp_path.glob("*.whl"), tmp_path / "venv", tmp_path / "empty"
    needed = {"actors/games/racer.sfc", "actors/games/fzero.toml", "emulator_lua/bridge.lua"}
    needed |= {"actors/games/racer-pro.sfc", "actors/games/format-1/fzero.toml"}
    needed |= {"deploy/grafana/dashboards/hotlap.json", "deploy/prometheus/alerts.yml"}
    needed |= {"hotlap/viewing/page.js", "hotlap/viewing/page.html", "hotlap/py.typed"}
    assert needed <= set(zipfile.ZipFile(wheel).namelist())

    venv.create(home)
    places = sysconfig.get_paths("venv", {"base": home})
    python = Path(places["scripts"], Path(sys.executable).name)
    run(
        sys.executable, "-m", "pip", "--python", python, "install", "--no-index", "--no-deps", wheel
    )
    # The dependencies are borrowed. A folder named in a .pth file has its own .pth files ignored,
    # so the checkout stays out of sight.
    Path(places["purelib"], "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    empty.mkdir()
    assert (
        str(home) in run(python, "-c", "import actors; print(actors.__file__)", cwd=empty).decode()
    )
    run(python.with_name("hotlap"), "train", "--steps", 240, "--no-ray", *QUICK, cwd=empty)
    [folder] = (empty / "runs").iterdir()
    assert summary_of(folder)["updates"] == 10
    assert "data-chart=" in (folder / "report.html").read_text("utf-8")


def test_windows_installs_without_snes9x_and_is_pointed_to_bizhawk(monkeypatch):
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    [retro] = (each for each in map(Requirement, project["dependencies"]) if "retro" in each.name)
    assert retro.marker.evaluate({"sys_platform": "linux"})
    assert not retro.marker.evaluate({"sys_platform": "win32"})
    monkeypatch.setitem(sys.modules, "stable_retro", None)
    monkeypatch.setenv("LOCALAPPDATA", "nowhere")
    with pytest.raises(hotlap.UserError, match="--bizhawk DIR"):
        hotlap.make_environment("racer")
