import pytest

from tests.hotlap.commands import QUICK, Command, summary_of

# As when a virus scanner reads each module for the first time.
SLOW_AGENTS = """
import pathlib, sys, time
if any(each.endswith(("agent.py", "agent/main.py")) for each in sys.orig_argv[:3]):
    pathlib.Path(__file__).with_name("slowed").touch()
    time.sleep(20)
"""


@pytest.mark.long
def test_a_run_starts_though_rays_agents_are_slow(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(SLOW_AGENTS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with Command("train", "banana", *QUICK, "--steps", 500, "--run", tmp_path / "run") as command:
        command.finish()
    assert (tmp_path / "slowed").exists()
    assert summary_of(tmp_path / "run")["env_steps"] == 500
