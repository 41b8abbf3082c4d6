import random

import pytest

from hotlap.cluster.status import ClusterStatus, print_status
from hotlap.cluster.trend import Trend
from hotlap_core.records import Episode
from tests.support import make_episode


def trend_of(scores):
    trend = Trend()
    for number, score in enumerate(scores, 1):
        trend.note(100 * number, Episode(steps=100, score=score))
    return trend


@pytest.mark.parametrize(("gain", "word"), [(100, "rising"), (0, "unclear"), (-100, "falling")])
@pytest.mark.parametrize("episodes", [40, 12_000])
def test_the_score_is_compared_with_halfway_back_and_noise_is_no_trend(episodes, gain, word):
    noise = random.Random(0)
    learning = trend_of(gain * n / episodes + noise.gauss(0, 10) for n in range(episodes)).read()
    assert learning.trend == word
    assert learning.earlier_env_steps == pytest.approx(50 * episodes, rel=0.02)


def test_episodes_that_a_return_to_a_checkpoint_undid_are_forgotten():
    trend = trend_of([1] * 20 + [1000] * 60)
    for number in range(21, 81):
        trend.note(100 * number, Episode(steps=100, score=1))
    assert (trend.read().trend, trend.read().earlier_score) == ("unclear", 1)


def test_status_says_whether_the_run_is_learning(capsys):
    def line(**fields):
        print_status(ClusterStatus(phase="training", updates=1200, **fields))
        return capsys.readouterr().out.splitlines()[1]

    assert line(warmup_steps_left=300) == "Learning: not yet. The warm-up has 300 steps to go."
    assert line(learning=Trend().read()).endswith("No training episode has ended yet.")
    assert "is 2.0, with too few episodes" in line(learning=trend_of([2] * 39).read())
    races = trend_of([1] * 20)
    for number in range(21, 41):
        races.note(100 * number, make_episode(3000 if number % 4 else None, score=9))
    assert line(learning=races.read()) == (
        "Learning: 1,200 updates. The training score is rising: 9.0 now, and 1.0 at step 2,000. "
        "Finish rate 75%."
    )
