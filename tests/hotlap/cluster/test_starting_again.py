"""What a head remembers of the day before. The training itself is left out."""

import os
import shutil

import pytest

from hotlap.cluster import cli, head
from hotlap.cluster.commands import read_status
from hotlap.cluster.state import HeadOrder, Identity, State
from tests.support import STORED


@pytest.fixture
def up(tmp_path, monkeypatch):
    """Runs a head to its end, and returns its job."""
    monkeypatch.setenv("HOTLAP_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)
    jobs = []

    def carry_out(job, _):
        shutil.copy(STORED / "format-1/banana/summary.json", job.run)
        jobs.append(job)

    monkeypatch.setattr(head, "carry_out", carry_out)

    def up(run=None, **flags):
        fixed = {"config": None, "listen": None, "dashboard_address": "127.0.0.1"}
        order = HeadOrder(flags={"game": "banana"} | flags, run=run, monitoring=False, **fixed)
        head.run_head(State(), order)
        return jobs[-1]

    return up


def test_a_new_run_and_a_cluster_that_is_down_give_the_line_that_continues_the_last(up, capsys):
    line = f"hotlap cluster up --run {up().run.absolute()}"
    assert "new run" not in capsys.readouterr().out
    assert line in read_status(State()).notes[0]
    up()
    assert line in capsys.readouterr().out


def test_scale_lasts_until_a_start_names_its_own_number(up, capsys, tmp_path):
    stored, state = shutil.copytree(STORED / "format-1/banana", tmp_path / "stored"), State()
    state.adopt("head", os.getpid())
    cli.scale(3)
    state.remove(Identity)
    assert [up().fit.actors, up(stored).fit.actors] == [3, 3]
    assert "`hotlap cluster scale 3` still applies" in capsys.readouterr().out
    assert up(actors=2).fit.actors == 2
    assert up().fit.settings.actors is None
