"""Races the scripted driver from the random openings that `eval` and `compare` give an agent.

python -m benchmarks.scripted_driver [GAME]
"""

import sys
from statistics import fmean

from actors.greedy import REPORT_SEEDS, play_greedily, playing
from hotlap.run.resolve_settings import resolve_settings

RACES = 30


class ScriptedPolicy:
    """Stands in for a Policy, and reads the game's variables in place of frames."""

    def __init__(self, race):
        self._race = race

    def begin(self, frame):
        self.act = self._race.scripted_actions().__next__

    def observe(self, action, frame):
        pass


def main(game="racer"):
    with playing(resolve_settings({"game": game})) as race:
        tracks, policy = race.evaluation_round, ScriptedPolicy(race)
        for first, track in enumerate(tracks):
            openings = [(REPORT_SEEDS, number) for number in range(first, RACES, len(tracks))]
            races = [play_greedily(race, policy, track, each) for each in openings]
            times = [each.race_frames for each in races if each.finished]
            print(f"{track}: {len(times)} of {len(races)} finished, in {fmean(times):,.0f} frames")


if __name__ == "__main__":
    main(*sys.argv[1:])
