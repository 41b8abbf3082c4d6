"""What a head remembers of the day before. The training itself is left out."""

import os
import shutil

import pytest

from hotlap.cli import cluster
from hotlap.cluster import head
from hotlap.cluster.commands import read_status
from hotlap.cluster.state import HeadRequest, Identity, State
from tests.support import STORED


@pytest.fixture
def up(tmp_path, monkeypatch):
    """Runs a head to its end, and returns its prepared run."""
    monkeypatch.setenv("HOTLAP_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)
    jobs = []

    def train_and_report(prepared, _):
        shutil.copy(STORED / "format-1/banana/summary.json", prepared.run)
        jobs.append(prepared)

    monkeypatch.setattr(head, "train_and_report", train_and_report)

    def up(run=None, **flags):
        fixed = {"config": None, "listen": None, "dashboard_address": "127.0.0.1"}
        request = HeadRequest(flags={"game": "banana"} | flags, run=run, monitoring=False, **fixed)
        head.run_head(State(), request)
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
    state.record_daemon("head", os.getpid())
    cluster.scale(3)
    state.remove(Identity)
    assert [up().settings.actors, up(stored).settings.actors] == [3, 3]
    assert "`hotlap cluster scale 3` still applies" in capsys.readouterr().out
    assert up(actors=2).settings.actors == 2
    assert up().settings.actors is None
