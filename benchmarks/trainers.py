"""Steps a second of whole trainers on the CPU, after the warm-up. The work must be equal."""

import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.measuring import Row, in_turn, run_module, run_peer
from hotlap.run.machine import usable_cores
from hotlap.store.policies import read_policy, weights_file
from hotlap.store.run_folder import read_settings, read_summary

RACER_STEPS, BANANA_STEPS = 4_000, 30_000
# A peer may finish the round that it is in.
_UPDATES_SLACK = 0.01


def _hotlap(game, recipe, steps, *flags, cores=None):
    with tempfile.TemporaryDirectory() as folder:
        chosen = ["--recipe", recipe, "--device", "cpu", "--steps", steps, "--run", folder]
        run_module("hotlap", "train", game, *chosen, *flags, cores=cores)
        summary, settings = read_summary(run := Path(folder)), read_settings(run)
        architecture, arrays = read_policy(weights_file(run, "latest"))
    layers = "convolutions." if architecture.sees_pictures else "advantage.hidden."
    trunk = [
        a.shape for name, a in sorted(arrays.items()) if name.startswith(layers) and a.ndim > 1
    ]
    return {
        "steps_per_second": summary.steps_per_second,
        "updates": summary.updates,
        "batch": settings.batch_size,
        "trunk": list(map(list, trunk)),
        "state_values": architecture.stacked_frames
        * architecture.frame_bytes
        // architecture.frame_dtype.itemsize,
    }


def _rates(results):
    return [each["steps_per_second"] for each in results]


def _rows(work, sides, targets):
    results = in_turn(sides, "steps_per_second")
    ours, plain = results.pop("Hotlap"), results.pop("float32", None)
    for name, theirs in results.items():
        for key in ("batch", "trunk", "state_values"):
            if theirs[0][key] != ours[0][key]:
                sys.exit(f"Unequal work: {name}'s {key} is {theirs[0][key]}, not {ours[0][key]}.")
        if any(abs(each["updates"] / ours[0]["updates"] - 1) > _UPDATES_SLACK for each in theirs):
            sys.exit(f"Unequal work: {name} did not make {ours[0]['updates']} updates.")
        beside = f"{name}, {theirs[0]['how']}"
        yield Row(work, _rates(ours), beside, _rates(theirs), targets[name])
        if plain and name == "Stable-Baselines3":  # the peers have only float32
            yield Row(f"{work}, in float32", _rates(plain), beside, _rates(theirs), 2.1)


def nature():
    cores = usable_cores()
    threads = sorted({min(cores, 2**power) for power in range(5)})
    sides = {
        "Hotlap": [partial(_hotlap, "racer", "nature", RACER_STEPS)],
        "float32": [partial(_hotlap, "racer", "nature", RACER_STEPS, "--precision", "fp32")],
        "Stable-Baselines3": [
            partial(run_peer, "sb3_dqn", "racer", "nature", RACER_STEPS, each) for each in threads
        ],
        "RLlib": [
            partial(run_peer, "rllib_dqn", RACER_STEPS, threads[-1], runners) for runners in (0, 1)
        ],
    }
    yield from _rows("Steps/s, racer, `nature`", sides, {"Stable-Baselines3": 3, "RLlib": 4})


def banana():
    """Both play at the final epsilon, as the recipe does for most of its length."""
    work = ("banana", "original", BANANA_STEPS)
    sides = {
        "Hotlap": [partial(_hotlap, *work, "--serial", "--epsilon-start", 0.01, cores=1)],
        "Stable-Baselines3": [partial(run_peer, "sb3_dqn", *work, 1, cores=1)],
    }
    yield from _rows("Steps/s, Banana, `original`, one core", sides, {"Stable-Baselines3": 2})
