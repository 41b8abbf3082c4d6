"""Steps a second of the `nature` recipe beside Stable-Baselines3's DQN, in turn, on the CPU.

python -m benchmarks.peers PEERS_FOLDER [STEPS] [ROUNDS]
"""

import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import torch

from hotlap.machine import usable_cores
from hotlap_core.recipes import RECIPES
from learner.devices import describe_device

NATURE = RECIPES["nature"]["racing"]


def run_module(*arguments, **environment):
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.check_output(command, env=os.environ | environment, text=True, timeout=1800)


def run_hotlap(steps):
    with tempfile.TemporaryDirectory() as run:
        flags = ["--recipe", "nature", "--device", "cpu", "--steps", steps, "--run", run]
        run_module("hotlap", "train", *flags)
        return json.loads(Path(run, "summary.json").read_text())


def main(peers_folder, steps=6000, rounds=3):
    updates = (steps - NATURE["warmup_steps"]) * NATURE["replay_ratio"] // NATURE["batch_size"]
    cores = usable_cores()
    rates = defaultdict(list)
    for _ in range(rounds):
        results = {"Hotlap": run_hotlap(steps)}
        for threads in sorted({min(cores, 2**power) for power in range(5)}):
            printed = run_module("benchmarks.sb3_dqn", steps, threads, PYTHONPATH=peers_folder)
            peer = json.loads(printed)
            results[f"Stable-Baselines3 {peer['version']}, {threads} thread(s)"] = peer
        for name, result in results.items():
            if result["updates"] != updates:
                sys.exit(f"Unequal work: {name} made {result['updates']} updates, not {updates}.")
            rates[name].append(result["steps_per_second"])
            print(f"{name}: {result['steps_per_second']:.0f} steps/s", file=sys.stderr)

    print(f"\n{platform.machine()}, {cores} cores, {describe_device('auto', 'cpu')}, ", end="")
    print(f"torch {torch.__version__}; {steps:,} steps and {updates:,.0f} updates a run\n")
    print("| Trainer | Median steps/s | Range |\n|---|---:|---:|")
    medians = {name: statistics.median(values) for name, values in rates.items()}
    for name, values in rates.items():
        print(f"| {name} | {medians[name]:.0f} | {min(values):.0f} to {max(values):.0f} |")
    ours = medians.pop("Hotlap")
    print(f"\nHotlap is {ours / max(medians.values()):.2f} times as fast as the best of the rest.")


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
