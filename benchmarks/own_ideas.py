"""What a user's own reward, network, inputs and game cost, beside the default."""

import contextlib
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import hotlap
from actors.greedy import playing
from benchmarks.measuring import CHECKOUT, note
from hotlap.store.run_folder import read_settings, read_summary
from hotlap.terminal.output import markdown_table

_EXAMPLES = CHECKOUT / "examples"
_STEPS = 2_000
_CASES = {
    "The default": {},
    "Own reward": {"reward": "smooth_reward:reward"},
    "Own encoder": {"network": "normalised_encoder:encoder"},
    "`impala`": {"network": "impala"},
    "`--inputs ram`": {"inputs": "ram"},
    "`--inputs both`": {"inputs": "both"},
    "`bare_racer.toml`": {"game": str(_EXAMPLES / "bare_racer.toml")},
    "`--tensorboard`": {"tensorboard": True},
}


def _seconds(*arguments):
    began = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "timeout": 1800}
    subprocess.run([sys.executable, *map(str, arguments)], check=True, cwd=_EXAMPLES, **quiet)
    return f"{time.perf_counter() - began:.1f}"


def _call(function, *arguments, **keywords):
    return _seconds("-c", f"import hotlap; hotlap.{function}(*{arguments}, **{keywords})")


def _action_microseconds(run):
    with contextlib.chdir(_EXAMPLES), playing(read_settings(run)) as game:
        policy = hotlap.load_policy(run)
        policy.begin(seen := game.reset()[0])
        rounds = timeit.repeat(lambda: (policy.observe(0, seen), policy.act()), number=100)
    return f"{min(rounds) * 1e4:,.0f}"


def ideas():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for number, (title, chosen) in enumerate(_CASES.items()):
            chosen = chosen | {"steps": _STEPS, "evaluation_share": 0, "ray": False}
            run, twin = f"{folder}/command-{number}", f"{folder}/api-{number}"
            flags = [f"--{name.replace('_', '-')}={value}" for name, value in chosen.items()]
            waits = (
                _seconds("-m", "hotlap", "train", *flags, "--run", run),
                _call("train", run=twin, **chosen),
            )
            speed = f"{read_summary(Path(run)).steps_per_second:.0f}"
            rows.append([title, *waits, speed, _action_microseconds(Path(run))])
            note(rows[-1])
        headings = ["Command, s", "Python, s", "Steps/s", "Microseconds an action"]
        yield markdown_table([f"Training for {_STEPS:,} steps", *headings], rows)
        run, twin, model = f"{folder}/command-0", f"{folder}/api-0", f"{folder}/policy.onnx"
        rows = [
            [
                "`export`",
                _seconds("-m", "hotlap", "export", run, "--onnx", model),
                _call("export", twin, onnx=model),
            ],
            ["`runs`, of those 16", _seconds("-m", "hotlap", "runs", folder), ""],
            ["`prune`", _seconds("-m", "hotlap", "prune", run), _call("prune", twin)],
        ]
        yield markdown_table(["Afterwards", *headings[:2]], rows)
