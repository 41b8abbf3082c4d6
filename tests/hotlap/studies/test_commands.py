import re
import tomllib
from statistics import fmean

import pytest

import hotlap
from benchmarks.host import code_in
from hotlap.run.resolve_settings import resolve_settings
from hotlap.store.checkpoints import Checkpoints
from tests.hotlap.commands import (
    Command,
    assert_tables_are_whole,
    rows_of,
    summary_of,
)


def test_a_comparison_resumes_when_repeated_and_keeps_no_replay(tmp_path):
    line = ["compare", "CartPole-v1", "--variants", "plain,n_step=1", "--seeds", 1, "--seed", 4]
    line += ["--steps", 9000, "--replay-ratio", 32, "--epsilon-end", 1, "--checkpoint-seconds", 0.2]
    line += ["--jobs", 1]
    with Command(*line, cwd=tmp_path) as command:
        [begun] = command.wait_for(lambda: list(tmp_path.glob("runs/*/plain/*/summary.json")))
        command.press_ctrl_c()
        assert "The same command goes on" in command.finish(130)
    saved = Checkpoints(begun.parent).newest
    finished_first = any(begun.parent.glob("outcome-*"))  # a fast machine can beat the signal
    if not finished_first:
        with (begun.parent / "episodes.csv").open("a") as unsaved:
            unsaved.write("9000,9999,1,1\n" * 200)
    with Command(*line, cwd=tmp_path) as command:
        output = command.finish()
    [folder] = tmp_path.glob("runs/*")
    assert Checkpoints(begun.parent).newest.number >= saved.number
    assert summary_of(begun.parent)["env_steps"] == 9000
    assert_tables_are_whole(begun.parent)
    scores = [float(row["score"]) for row in rows_of(begun.parent, "episodes.csv")]
    means = [f"{fmean(scores[end - 100 : end]):.2f}" for end in range(100, len(scores) + 1, 100)]
    assert len(means) > 2
    logged = re.findall(r"plain +seed 4  episode +\d+00  mean score (.+)", output)
    assert logged == ([] if finished_first else means)
    assert "no difference was shown" in output
    plain, other = rows_of(folder, "results.csv")
    assert [plain["variant"], plain["seed"], other["variant"]] == ["plain", "4", "n_step=1"]
    assert float(plain["final_score"]) == pytest.approx(sum(scores[-100:]) / 100)
    assert plain["solved_at_episode"] == ""
    assert (folder / "curves.png").stat().st_size > 5000
    assert not list(folder.glob("*/*/checkpoints/replay-*"))
    assert not hotlap.load_policy(begun.parent).architecture.dueling
    with Command(*line, "--discount", 0.5, "--run", folder) as command:
        assert "was run with discount = 0.99, not 0.5" in command.finish(2)


@pytest.mark.long
def test_races_are_compared_through_the_bridge_and_one_failure_spares_the_rest(tmp_path, bizhawk):
    line = ["--variants", "learning_rate=1e30,both", "--seeds", 1, "--steps", 300, "--episodes", 3]
    line += ["--warmup-steps", 200, "--evaluation-share", 0, "--step-limit", 40]
    with Command("compare", *line, "--bizhawk", bizhawk, "--run", tmp_path) as command:
        assert "1 of 2 trials failed" in command.finish(1)
    [row] = rows_of(tmp_path, "results.csv")
    assert (row["variant"], row["finish_rate"], row["race_frames"]) == ("both", "0", "")
    assert "1 bizhawk" in (tmp_path / "trials.log").read_text()


def test_a_sweep_stops_the_weak_early_and_writes_the_winner_as_a_config(tmp_path):
    line = ["--vary", "learning_rate=1e-3,1e-9", "--vary", "discount=0.98..0.99", "--samples", 1]
    line += ["--steps", 6000, "--warmup-steps", 200, "--jobs", 1, "--episodes", 10]
    with Command("sweep", "cartpole", *line, "--run", tmp_path) as command:
        command.finish()
    best, worst = rows_of(tmp_path, "results.csv")
    assert (best["learning_rate"], best["steps"]) == ("0.001", "6000")
    assert int(worst["steps"]) < 6000
    assert "serial" not in tomllib.loads((tmp_path / "best.toml").read_text())
    settings = resolve_settings({}, tmp_path / "best.toml")
    assert (settings.game, settings.learning_rate, settings.steps) == ("CartPole-v1", 1e-3, 6000)
    assert 0.98 <= settings.discount == float(best["discount"]) <= 0.99
    assert not list(tmp_path.glob("*/*/checkpoints/replay-*"))


@pytest.mark.long
def test_a_sweep_that_draws_the_same_values_twice_plays_them_once(tmp_path):
    line = ["--vary", "n_step=1..2", "--samples", 6, "--steps", 5000, "--jobs", 2]
    with Command("sweep", "cartpole", *line, "--run", tmp_path) as command:
        assert "failed" not in command.finish()
    assert sorted(row["n_step"] for row in rows_of(tmp_path, "results.csv")) == ["1", "2"]
    assert not list(tmp_path.glob("*/*/checkpoints/replay-*"))


@pytest.mark.long
@pytest.mark.timeout(1500)
def test_a_comparison_uses_the_clusters_workers_and_outlasts_one(switch, tmp_path):
    head, worker, folder = switch.add_host("gpu"), switch.add_host("attic"), tmp_path / "study"
    up = ["--listen", head.address, "--run", tmp_path / "run", "--no-monitoring", "--actors", 1]
    worker.cluster("join", code_in(head.cluster("up", "banana", *up)), "--actors", 1)
    line = ["--cluster", "--jobs", 1, "--variants", "both", "--seeds", 4]
    line += ["--steps", 1000, "--episodes", 1]  # the cluster's own run leaves them little time
    prefix = ["env", f"HOTLAP_HOME={head.folder}/state", *head.prefix]

    def from_afar():
        return [
            f.parent
            for f in folder.glob("*/*/outcome-*")
            if str(f.parent) != summary_of(f.parent)["run"]
        ]

    with Command("compare", *line, "--run", folder, prefix=list(map(str, prefix))) as command:
        [run] = command.wait_for(from_afar)
        worker.kill_everything()
        assert "2 run at once" in command.finish()
    assert len(rows_of(folder, "results.csv")) == 4
    assert hotlap.evaluate(run, episodes=1)[0].track == "meadow"
    head.cluster("down")
