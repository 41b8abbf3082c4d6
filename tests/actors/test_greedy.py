from itertools import pairwise

import numpy as np

from actors.evaluator import Evaluator
from actors.greedy import play_greedily, rank
from actors.policy import Policy
from benchmarks.inputs import RACER, make_plan
from hotlap_core.transport.messages import Weights
from learner.torch_network import QNetwork
from tests.support import make_episode


def test_races_rank_by_finish_rate_then_time_then_distance_and_never_by_score():
    best_first = [
        [make_episode(race_frames=3000), make_episode(race_frames=3500)],
        [make_episode(race_frames=5000, score=999), make_episode(race_frames=5000, score=999)],
        [make_episode(race_frames=3000), make_episode(laps=4)],
        [make_episode(laps=3), make_episode(laps=3)],
        [make_episode(laps=1, score=999), make_episode(laps=1)],
    ]
    assert all(rank(better) > rank(worse) for better, worse in pairwise(best_first))


def test_a_race_repeats_for_its_opening_and_differs_for_others(racer):
    policy = Policy(RACER)
    arrays = {name: np.zeros_like(array) for name, array in QNetwork(RACER).arrays().items()}
    policy.load(arrays)  # always accelerates
    results = [play_greedily(racer, policy, "meadow", (0, number)) for number in (0, 0, 1, 2)]
    assert results[0] == results[1]
    assert len({result.score for result in results}) == 3


def test_evaluation_freezes_one_policy_and_stays_within_its_share(racer, tmp_path):
    evaluator = Evaluator(racer, make_plan(tmp_path), incarnation=0)
    arrays, evaluations = QNetwork(RACER).arrays(), []
    for training_steps in range(0, 24_000, 100):
        if evaluator.can_afford_episode(training_steps):
            weights = Weights(incarnation=0, version=training_steps, arrays=arrays)
            evaluator.begin_episode(weights, training_steps)
            worst = evaluator.steps_played + racer.game.rules.step_limit
            assert worst <= 0.1 * (worst + training_steps)
            while evaluator.playing:
                evaluations.append(evaluator.advance())
    first = next(filter(None, evaluations))
    assert first.weights.version == first.env_steps == 18_000
    assert [each.track for each in first.episodes] == ["meadow", "canyon", "metro"]


def test_failing_the_longest_track_does_not_make_a_policy_look_quicker():
    def races(*results):
        pairs = zip(("short", "middle", "long"), results, strict=True)
        return [
            make_episode(*result).model_copy(update={"track": track}) for track, result in pairs
        ]

    quick_and_nearly_round = races((None, 4.9), (3500,), (4200,))
    slow_and_soon_out = races((3900,), (3700,), (None, 0.2))
    assert rank(quick_and_nearly_round) > rank(slow_and_soon_out)
    # Nor does finishing the short track more often than the long one.
    every = races((3000,), (3500,), (4200,))
    slower = races((3010,), (3500,), (4200,))
    mostly_long = every + races((None,), (3500,), (4200,))
    mostly_short = slower + races((3010,), (3500,), (None,))
    assert rank(mostly_long) > rank(mostly_short)
