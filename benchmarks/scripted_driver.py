"""Races the scripted driver from the random openings that `eval` and `compare` give an agent.

python -m benchmarks.scripted_driver
"""

from statistics import fmean

from actors.games.driver import choose_action
from actors.greedy import REPORTING, play_greedily
from hotlap.evaluation import playing
from hotlap_core.settings import Settings

RACES = 30


class Driver:
    """Stands in for a Policy on one track, and reads the game's variables in place of frames."""

    def __init__(self, race, track):
        self._race, self._tuning = race, race.game.tracks[track].driver

    def begin(self, frame):
        pass

    def observe(self, action, frame):
        pass

    def act(self):
        race = self._race
        return race.action_names.index(
            choose_action(race.game, self._tuning, race.line, race.values)
        )


if __name__ == "__main__":
    with playing(Settings()) as race:
        tracks = race.evaluation_round
        for first, track in enumerate(tracks):
            openings = [(REPORTING, number) for number in range(first, RACES, len(tracks))]
            races = [play_greedily(race, Driver(race, track), track, each) for each in openings]
            print(f"{track}: {fmean(each.race_frames for each in races):,.0f} frames")
