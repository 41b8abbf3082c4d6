"""Races runs of racer-pro on all its courses, beside the scripted driver, and counts their boosts.

python -m benchmarks.stand_in RUN...
"""

import sys
from pathlib import Path
from statistics import fmean

import hotlap
from actors.greedy import REPORT_SEEDS, greedy_steps, playing
from hotlap.store.run_folder import read_settings

RACES = {True: 10, False: 5}
"""On a training course, and on an unseen one."""


def _race(environment, policy, track, number):
    """The result, and the boosts that were fired."""
    fired = held = 0
    for _ in greedy_steps(environment, policy, track, (REPORT_SEEDS, number)):
        fired += environment.values["boosts"] < held
        held = environment.values["boosts"]
    return environment.episode(), fired


def main(*runs):
    for run in map(Path, runs):
        policy = hotlap.load_policy(run)
        with playing(read_settings(run)) as environment:
            for name, track in environment.game.tracks.items():
                results = (
                    _race(environment, policy, name, n) for n in range(RACES[track.training])
                )
                races, boosts = zip(*results, strict=True)
                times = [race.race_frames for race in races if race.finished]
                pace = f"{fmean(race.laps for race in races):.1f} laps"
                if times:
                    pace = f"{fmean(times):,.0f} frames"
                if times and track.reference_frames:
                    pace += f" ({fmean(times) / track.reference_frames - 1:+.1%})"
                counts = f"{len(times)}/{len(races)} finished, {pace}, {fmean(boosts):.1f} boosts"
                print(f"{run} {name}: {counts}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
