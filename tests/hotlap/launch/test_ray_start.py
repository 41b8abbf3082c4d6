import pytest

from benchmarks.host import code_in, wait_for
from hotlap.cluster.addresses import free_port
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


@pytest.mark.long
def test_a_worker_joins_though_rays_agents_are_slow(new_host, tmp_path):
    head, worker = new_host("head"), new_host("worker")
    (tmp_path / "sitecustomize.py").write_text(SLOW_AGENTS)
    worker.environment["PYTHONPATH"] = str(tmp_path)
    flags = ["--listen", f"127.0.0.1:{free_port('127.0.0.1', 27990)}", "--no-monitoring", *QUICK]
    code = code_in(head.cluster("up", "banana", *flags, "--actors", 1, "--run", tmp_path / "run"))
    assert "without Ray" not in worker.cluster("join", code, "--actors", 1)
    wait_for(lambda: sum(each["steps_played"] > 0 for each in head.actors().values()) == 2)
    assert (tmp_path / "slowed").exists()
    worker.cluster("leave")
    head.cluster("down")
