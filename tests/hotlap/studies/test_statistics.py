import numpy as np
import pytest

from actors.games.kind import GameFacts
from hotlap.studies.compare_results import publish
from hotlap.studies.intervals import interval, verdict
from hotlap.studies.trial_results import Result, race_measures, solved_at, trailing_means
from tests.support import make_episode


def test_solving_counts_episodes_played_and_needs_a_full_window():
    assert solved_at([20] * 99, 13) is None
    assert solved_at([20] * 150, 13) == 100
    assert solved_at([0] * 200 + [20] * 100, 13) == 265
    assert solved_at([0] * 200, None) is None


def test_trailing_means_equal_their_naive_twin():
    values = np.random.default_rng(0).normal(size=50).tolist()
    naive = [np.mean(values[max(0, end - 7) : end]) for end in range(1, 51)]
    assert trailing_means(values, 7) == pytest.approx(naive)


def test_the_interval_of_many_values_is_the_textbook_one():
    values = np.random.default_rng(0).normal(5, 2, 400)
    mean, low, high, *_ = interval(values)
    half = 1.96 * values.std() / 20
    assert (low, high) == pytest.approx((mean - half, mean + half), abs=0.01)


def test_a_verdict_claims_only_what_the_intervals_show():
    found = {"a": interval([1, 2, 3]), "b": interval([2.5, 3, 5]), "c": interval([5, 12, 19])}
    assert verdict(found, True).startswith("no difference was shown. With so few seeds, it may")
    found["c"] = interval([11, 12, 13])
    assert verdict(found, True).startswith("c beats b by 8.5; c beats a by 10. No other")
    assert verdict(found, False).startswith("a beats c by 10; b beats c")
    del found["c"]
    assert verdict(found, True) == "the intervals overlap, so no difference was shown."
    assert "no difference" in verdict({"a": interval([1, 1.1]), "b": interval([9, 9.1])}, True)
    assert "no difference" in verdict({"a": interval([0.1] * 3), "b": interval([0.1] * 7)}, True)


@pytest.mark.parametrize("seeds", [3, 5])
def test_equal_variants_seldom_beat_each_other(seeds):
    studies = np.random.default_rng(0).normal(size=(100, 4, seeds))
    verdicts = [verdict(dict(zip("abcd", map(interval, s), strict=True)), True) for s in studies]
    assert sum("beats" in each for each in verdicts) <= 8 < sum("leads" in v for v in verdicts)


def test_a_track_that_is_never_finished_cannot_lower_the_race_time():
    races = [make_episode(3000), make_episode(3200), make_episode()]
    metro = [each.model_copy(update={"track": "metro"}) for each in (make_episode(5000), races[2])]
    assert race_measures(races + metro)["race_frames"] == 4050
    assert race_measures(races + metro[1:])["race_frames"] is None


def test_a_variant_that_never_solves_does_not_win_by_playing_fewer_episodes(tmp_path):
    def result(variant, seed, solved, episodes):
        measures = {"solved_at_episode": solved, "final_score": 0.0, "greedy_score": 0.0}
        measures |= {"episodes": episodes, "seconds": 1.0}
        return Result(variant, seed, 1000, measures, [0.0] * episodes, np.zeros(100))

    results = [result("_solves", seed, 300 + seed, 400) for seed in range(3)]
    results += [result("brief", seed, None, 120) for seed in range(3)]
    results += [result("slow", seed, 990 if seed else None, 1000) for seed in range(3)]
    publish(results, GameFacts("game", "vectors", (1,), 2, {}, [], 13), tmp_path)
    page = (tmp_path / "results.md").read_text()
    assert "Episodes to solve: _solves beats slow by 692.3. No other" in page
    assert "over 993 (990 to 1,000), 2 of 3 solved" in page
    assert "never" in page
