"""What people do to a run folder loses nothing that was in it."""

import codecs
import contextlib
import csv
import io
import json
import random
import shutil
import signal
import time
from types import SimpleNamespace

import pytest

import hotlap
from hotlap.reports.history import read_history
from hotlap.store.checkpoints import Checkpoints
from hotlap.store.tables import EPISODES, EVALUATIONS, METRICS, read_table
from hotlap.terminal.stop_requests import stop_requests
from hotlap_core.errors import UserError
from hotlap_core.processes.system import WINDOWS
from tests.hotlap.commands import Command, rows_of, summary_of

TABLES = (EPISODES, EVALUATIONS, METRICS)
QUICK = {"serial": True, "warmup_steps": 200, "replay_ratio": 16}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return hotlap.train("CartPole-v1", run=tmp_path_factory.mktemp("run"), steps=600, **QUICK).run


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def save_again(path, draw):
    """As spreadsheets and git do, in any mix."""
    headings, *rows = csv.reader(io.StringIO(path.read_text(), newline=""))
    delimiter = draw.choice(",,;\t")
    if delimiter == ";":
        rows = [[cell.replace(".", ",") for cell in row] for row in rows]
    if draw.random() < 0.3:
        draw.shuffle(rows)
    if draw.random() < 0.3:
        headings, rows = ["my note", *headings], [["good", *row] for row in rows]
    if draw.random() < 0.3:
        rows += [[""] * len(headings), ["Total", *[""] * (len(headings) - 1)]]
    ending, quoting = draw.choice(["\n", "\r\n", "\r"]), draw.choice([csv.QUOTE_ALL, 0])
    writer = csv.writer(
        text := io.StringIO(), delimiter=delimiter, lineterminator=ending, quoting=quoting
    )
    writer.writerows([headings, *rows])
    saved = text.getvalue().removesuffix(draw.choice(["", ending]))
    path.write_bytes(draw.choice([b"", codecs.BOM_UTF8]) + saved.encode())


def contents(run):
    return {path: path.read_bytes() for path in run.rglob("[!.]*") if path.is_file()}


def rows_anywhere(run, name, columns):
    rows = read_table(run, name) + read_table(run / "unsaved-rows", name)
    return {tuple(row[column] for column in columns) for row in rows}


def assert_nothing_is_lost(run, draw):
    """Meddles with the folder, and then uses it in every way."""
    before = {name: read_table(run, name) for name in TABLES}
    page = run / "report.html"
    for name in TABLES:
        if before[name] and (run / name).read_text().endswith("\n") and draw.random() < 0.7:
            save_again(run / name, draw)
    for path in (run / "settings.toml", run / "summary.json", *run.glob("checkpoints/*.json")):
        if path.exists() and draw.random() < 0.5:  # a checkout on Windows
            path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    doomed = [path for path in sorted(run.rglob("[!.]*")) if path.name != "settings.toml"]
    for path in draw.sample(doomed, draw.choice([0, 1, 1, 2, 4])):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    before = {name: rows for name, rows in before.items() if (run / name).exists()}
    old_page = page.read_bytes() if page.exists() and len(before) < len(TABLES) else None

    total = max([0, *(int(row["env_steps"]) for rows in before.values() for row in rows)]) + 700
    commands = [
        lambda: hotlap.resume(run, steps=total, serial=True),
        lambda: hotlap.evaluate(run, episodes=1),
        lambda: hotlap.report(run),
    ]
    for command in draw.sample(commands, len(commands)):
        untouched = contents(run)
        try:
            command()
        except UserError:
            assert contents(run) == untouched
            assert not Checkpoints(run).newest or len(before) < len(TABLES) or _is_damaged(run)
    for name, rows in before.items():
        assert not rows or {tuple(row.values()) for row in rows} <= rows_anywhere(
            run, name, rows[0]
        )
    assert not old_page or old_page in [each.read_bytes() for each in run.glob("report*.html")]
    if summary_of(run)["env_steps"] == total and EPISODES in before:
        numbers = [int(row["episode"]) for row in read_table(run, EPISODES)]
        assert numbers == sorted(set(numbers))
        assert numbers[-1] == summary_of(run)["episodes"]


def _is_damaged(run):
    checkpoints = Checkpoints(run)
    return not all((checkpoints.folder / name).exists() for name in checkpoints.newest.files)


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(n, marks=pytest.mark.long) for n in range(3, 30))]
)
def test_a_folder_that_is_saved_again_and_partly_deleted(run, seed):
    assert_nothing_is_lost(run, random.Random(seed))


def copy_slowly(source, target, draw):
    """File by file in any order, while the run goes on."""
    paths = sorted(path for path in source.rglob("[!.]*") if path.is_file())
    for path in draw.sample(paths, len(paths)):
        (copy := target / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            shutil.copy(path, copy)
        time.sleep(0.02)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.long) for n in range(1, 6))]
)
def test_a_folder_that_is_copied_while_it_trains_and_then_signalled_twice(tmp_path, seed):
    draw, run = random.Random(seed), tmp_path / "run"
    flags = ["--serial", "--warmup-steps", 200, "--checkpoint-seconds", 1, "--run", run]
    with Command("train", "CartPole-v1", *flags) as command:
        command.wait_for(lambda: summary_of(run)["updates"] and read_table(run, METRICS))
        copy_slowly(run, tmp_path / "copy", draw)
        played = int(read_table(run, EPISODES)[-1]["env_steps"])
        if WINDOWS:
            command.press_ctrl_c()
        else:
            for number in draw.choices([signal.SIGHUP, signal.SIGTERM, signal.SIGINT], k=2):
                command.process.send_signal(number)
                time.sleep(0.01)
        assert "Saved at" in command.finish(130)
    assert summary_of(run)["env_steps"] >= played
    assert_nothing_is_lost(tmp_path / "copy", draw)


@pytest.mark.skipif(WINDOWS, reason="Windows has no nohup")
@pytest.mark.parametrize("prefix", [[], ["nohup"]])
def test_a_closing_terminal_saves_and_stops_a_run_unless_it_is_under_nohup(tmp_path, prefix):
    flags = ["--serial", "--steps", 10**7, "--checkpoint-seconds", 1, "--run", tmp_path]
    with Command("train", "CartPole-v1", *flags, prefix=prefix) as command:
        command.wait_for(lambda: summary_of(tmp_path)["env_steps"])
        command.process.send_signal(signal.SIGHUP)
        if prefix:
            saves = set()  # a run that stops makes at most two more
            command.wait_for(lambda: saves.add(summary_of(tmp_path)["env_steps"]) or len(saves) > 3)
            command.process.terminate()
        assert "Saved at" in command.finish(130)


def test_a_table_means_the_same_however_it_was_saved(stored_run):
    def curves():
        history = read_history(stored_run)
        return repr(
            [history.metrics["score"], history.metrics["loss"], sorted(history.tracks.items())]
        )

    clean = {name: (stored_run / name).read_bytes() for name in TABLES}
    rows, expected = read_table(stored_run, EPISODES), curves()
    for seed in range(40):
        for name, text in clean.items():
            (stored_run / name).write_bytes(text)
            save_again(stored_run / name, random.Random(seed))
        pairs = zip(rows, read_table(stored_run, EPISODES), strict=True)
        assert all(ours.items() <= saved.items() for ours, saved in pairs)
        assert curves() == expected


def test_a_resume_keeps_every_row_and_the_users_own_columns_and_notes(run):
    rows = rows_of(run, EPISODES)
    lines = [
        ",".join(f'"{cell}"' for cell in [*line.split(","), "mine"])
        for line in (run / EPISODES).read_text().split()
    ]
    (run / EPISODES).write_bytes(codecs.BOM_UTF8 + "\n".join([*lines, "see above,,,,"]).encode())
    summary = hotlap.resume(run, steps=800)
    after = rows_of(run, EPISODES)
    assert after[: len(rows)] == [row | {"mine": "mine"} for row in rows]
    assert (after[len(rows)]["episode"], len(after)) == ("see above", summary.episodes + 1)


@pytest.mark.parametrize("text", [b"\xff\xfee\0p\0", b"Episode,Steps\n1,2\n"])
def test_a_table_that_cannot_be_recognised_is_refused_and_left_alone(run, text):
    (run / EPISODES).write_bytes(text)
    before = contents(run)
    with pytest.raises(UserError, match=r"episodes.csv .* move it out of the run folder"):
        hotlap.resume(run, steps=800)
    assert contents(run) == before


@pytest.mark.parametrize("also", [[], ["summary.json"]])
def test_without_its_checkpoints_a_run_keeps_its_history_and_its_report(run, tmp_path, also):
    shutil.rmtree(run / "checkpoints")
    for name in also:
        (run / name).unlink()
    before = contents(run)
    with pytest.raises(UserError, match="a history but no checkpoint"):
        hotlap.resume(run, steps=800)
    with pytest.raises(UserError, match="lacks its checkpoints"):
        hotlap.report(run)
    assert "data-chart=" in hotlap.report(run, output=tmp_path / "curves.html").read_text("utf-8")
    assert contents(run) == before


@pytest.mark.parametrize(
    ("signals", "pause", "stops_at_once"),
    [
        ((signal.SIGTERM, signal.SIGTERM), 1, False),
        ((signal.SIGTERM, signal.SIGINT), 1, False),
        ((signal.SIGINT, signal.SIGTERM), 1, False),
        ((signal.SIGINT, signal.SIGINT), 0.01, False),
        ((signal.SIGINT, signal.SIGINT), 1, True),
    ],
)
def test_only_a_persons_second_ctrl_c_skips_the_save(monkeypatch, signals, pause, stops_at_once):
    stopped = False
    with stop_requests() as asked:
        try:
            for now, number in zip((0, pause), signals, strict=True):
                clock = SimpleNamespace(monotonic=lambda now=now: now)
                monkeypatch.setattr("hotlap.terminal.stop_requests.time", clock)
                signal.getsignal(signal.SIGTERM)(number, None)
        except KeyboardInterrupt:
            stopped = True
        assert (asked(), stopped) == (True, stops_at_once)


def edit(run, old, new):
    text = (path := run / "settings.toml").read_text()
    assert old in text
    path.write_text(text.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [("replay_ratio = 16", "replay_ratio = 2"), ("batch_size = 128", "batch_size = 64"),
     ("warmup_steps = 200", "warmup_steps = 900"), ("CartPole-v1", "CartPole-v0")],
)  # fmt: skip
def test_an_edit_that_could_not_take_effect_is_refused(run, old, new):
    edit(run, old, new)
    with pytest.raises(UserError, match=r"cannot change during a run. Put .* back"):
        hotlap.resume(run, steps=800)


def test_a_lowered_ratio_is_refused_in_a_run_of_format_1_too(stored_run):
    edit(stored_run, "replay_ratio = 8.0", "replay_ratio = 2.0")
    with pytest.raises(UserError, match="does not fit the run's 33 updates"):
        hotlap.resume(stored_run, steps=300)


def test_every_change_applies_from_its_step_and_is_in_the_report(run):
    edit(run, "epsilon_decay = 10000", "epsilon_decay = 10")
    hotlap.resume(run, steps=700, learning_rate=0.002)
    hotlap.resume(run)
    assert [list(row.values()) for row in rows_of(run, "changes.csv")] == [
        ["600", "steps", "600", "700"],
        ["600", "learning_rate", "0.001", "0.002"],
        ["600", "epsilon_decay", "10000", "10"],
    ]
    assert float(rows_of(run, METRICS)[-1]["epsilon"]) == 0.03
    assert "<td>learning_rate<td>600" in (run / "report.html").read_text("utf-8")


def test_resuming_a_finished_run_adds_no_evaluation(run):
    before = rows_of(run, EVALUATIONS)
    hotlap.resume(run)
    assert rows_of(run, EVALUATIONS) == before != []


def test_a_video_that_fails_in_any_way_leaves_the_report(tmp_path, monkeypatch, capsys):
    def fail(*_):
        raise OSError("no encoder")

    monkeypatch.setattr("hotlap.evaluation.video._add_mp4_frame", fail)
    hotlap.train("banana", run=tmp_path, steps=50, serial=True, step_limit=5)
    assert "No video. OSError: no encoder" in capsys.readouterr().out
    assert "no encoder" in (tmp_path / "report.html").read_text("utf-8")
    assert json.loads((tmp_path / "showcase.json").read_text())["episodes"]


def test_a_serial_run_logs_its_failure(run):
    with pytest.raises(hotlap.RunError, match=r"details are in .*roles.log"):
        hotlap.resume(run, steps=2000, learning_rate=1e30)
    assert "learner.py" in (run / "roles.log").read_text()
