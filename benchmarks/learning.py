"""Trains with the defaults on several seeds and races each result 30 times, through the command.

python -m benchmarks.learning FOLDER SEED...

A seed whose run is already in FOLDER is not trained again. The curves go to FOLDER/curves.html.
"""

import json
import statistics
import subprocess
import sys
from pathlib import Path

from actors.games.racing.game_loader import load_game


def hotlap(*arguments):
    command = [sys.executable, "-m", "hotlap", *map(str, arguments)]
    return subprocess.check_output(command, text=True, timeout=3600)


def main(folder, *seeds):
    tracks = load_game("racer").training_tracks
    runs = {f"seed {seed}": Path(folder, f"seed-{seed}") for seed in seeds}
    print(f"| Seed | Finished | {' | '.join(tracks)} |")
    print("|---:" * (2 + len(tracks)) + "|")
    for seed, run in zip(seeds, runs.values(), strict=True):
        if not (run / "races.json").exists():
            hotlap("train", "--seed", seed, "--run", run)
            (run / "races.json").write_text(hotlap("eval", run, "--episodes", 30, "--json"))
        races = json.loads((run / "races.json").read_text())["episodes"]
        finished = [race for race in races if race["finished"]]
        times = ([race["race_frames"] for race in finished if race["track"] == t] for t in tracks)
        means = " | ".join(f"{statistics.fmean(each):,.0f}" if each else "-" for each in times)
        print(f"| {seed} | {len(finished)}/{len(races)} | {means} |", flush=True)
    hotlap("report", *runs.values(), "--output", Path(folder, "curves.html"))


if __name__ == "__main__":
    main(*sys.argv[1:])
