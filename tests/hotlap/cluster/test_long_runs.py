"""Runs of minutes, through faults."""

import contextlib
import json
import random
import subprocess
import time
import urllib.request
from statistics import fmean

import psutil
import pytest

from benchmarks.host import HOTLAP, code_in, wait_for
from hotlap.cluster.addresses import free_port
from hotlap.store.checkpoints import Checkpoints
from tests.hotlap.cluster.test_monitoring import panel_queries, promtool, query
from tests.hotlap.commands import QUICK, assert_tables_are_whole, summary_of

pytestmark = [pytest.mark.long, pytest.mark.timeout(1500)]
TITLES = {"actor": "ray::Actor", "learner": "ray::Learner", "replay": "ray::ReplayServ"}


def test_a_run_learns_though_each_role_is_killed_and_every_panel_has_data(new_host, tmp_path):
    head, run = new_host("head"), tmp_path / "run"
    head.cluster("up", "--run", run, "--checkpoint-seconds", 10)
    for turn, (role, title) in enumerate(TITLES.items(), 1):
        wait_for(lambda turn=turn: head.last_status()["env_steps"] > 3000 * turn)
        [victim] = [each for each in head.processes() if each.name().startswith(title)]
        victim.kill()
        wait_for(lambda role=role: head.last_status()["machines"][0]["restarts"].get(role))
        head.wait_for_steps("actor-0", steps=500)

    urls = head.status()["urls"]
    wait_for(lambda: query(urls["prometheus"], "hotlap_race_seconds"), 900)  # a whole race, won
    assert len(panel_queries()) > 20
    # The race may have been won before the last kill, which the next scrape will show.
    wait_for(lambda: len(query(urls["prometheus"], "hotlap_restarts_total == 1")) == len(TITLES))
    assert [each for each in panel_queries() if not query(urls["prometheus"], each)] == []
    with urllib.request.urlopen(urls["metrics"], timeout=30) as metrics:
        promtool("check", "metrics", input=metrics.read())

    head.cluster("down")
    assert_tables_are_whole(run)
    races = json.loads(head.run(HOTLAP, "eval", run, "--episodes", 3, "--json"))["episodes"]
    assert fmean(race["laps"] for race in races) > 1.5


def test_a_worker_whose_ray_node_keeps_dying_is_set_aside_and_then_tries_again(new_host, tmp_path):
    head, worker = new_host("head"), new_host("worker")
    flags = ["--listen", f"127.0.0.1:{free_port('127.0.0.1', 27870)}", "--run", tmp_path / "run"]
    command = [HOTLAP, "cluster", "up", "--foreground", "--no-monitoring", *QUICK, *flags]
    with subprocess.Popen(command, env=head.environment) as foreground, contextlib.closing(head):
        # Before the head's roles have opened their ports.
        wait_for((code_file := head.folder / "state/join-code").exists)
        worker.cluster("join", code_file.read_text(), "--actors", 1)
        assert code_in(head.cluster("up")) == code_file.read_text()

        def kill_the_node_until_set_aside():
            for process in worker.processes():
                with contextlib.suppress(psutil.NoSuchProcess):
                    if "hotlap.launch.ray_node" in process.cmdline():
                        process.kill()
            return head.last_status()["machines"][1]["state"] == "set aside"

        wait_for(kill_the_node_until_set_aside)
        assert "Its Ray node keeps failing" in head.cluster("status")
        head.wait_for_steps(f"actor-0@{head.last_status()['machines'][1]['name']}")
        head.delete_state()
        head.cluster("down")
        assert foreground.wait(60) == 0


def test_20_kills_of_everything_at_random_moments_each_resume(new_host, tmp_path):
    """Saves follow each other closely, so many of the kills land inside one."""
    host, run, moments = new_host("host"), tmp_path / "run", random.Random(0)
    command = ["train", *QUICK, "--steps", "100000", "--checkpoint-seconds", "0.1", "--run", run]
    saved_steps = 0
    for _ in range(20):
        with subprocess.Popen([HOTLAP, *command], env=host.environment) as process:
            wait_for(lambda at=saved_steps: summary_of(run)["env_steps"] > at + 64)
            time.sleep(moments.uniform(0, 2))
            saved_steps = summary_of(run)["env_steps"]
            assert process.poll() is None
            host.kill_everything()
        checkpoints = Checkpoints(run)
        assert checkpoints.return_to_intact() is None
        assert checkpoints.newest.state.counters.env_steps >= saved_steps
        saved_steps, command = checkpoints.newest.state.counters.env_steps, ["resume", run]
    total = saved_steps + 500
    host.run(HOTLAP, "resume", run, "--steps", total)
    summary = summary_of(run)
    assert (summary["env_steps"], summary["replay_transitions"]) == (total, total)
    assert summary["updates"] == (total - 200) // 4
    assert_tables_are_whole(run)


def test_a_full_disk_stops_the_run_and_leaves_its_checkpoint_whole(new_host, tmp_path):
    host, disk = new_host("host"), tmp_path / "disk"
    disk.mkdir()
    host.run("mount", "-t", "tmpfs", "-o", "size=25m", "tmpfs", disk)
    try:
        run = disk / "run"
        output = host.run(
            HOTLAP, "train", *QUICK, "--checkpoint-seconds", 1, "--run", run, status=1
        )
        assert "No space left on device" in output
        assert "The last checkpoint is kept" in output
        host.run("mount", "-o", "remount,size=200m", disk)
        total = summary_of(run)["env_steps"] + 500
        assert "damaged" not in host.run(HOTLAP, "resume", run, "--steps", total)
        assert summary_of(run)["replay_transitions"] == total > 500
        assert_tables_are_whole(run)
    finally:
        host.close()
        host.run("umount", disk)
