from pathlib import Path

import pytest

import hotlap
from hotlap.run.resolve_settings import resolve_settings
from hotlap_core.errors import RunError, UserError
from tests.support import variant

LAP = {"track": "meadow"}


def test_a_reward_reads_the_users_own_variables_and_the_distance(tmp_path):
    seen = []

    def reward(before, after):
        seen.append((before, after))
        return {"ahead": after["distance"] - before["distance"], "odd one": after["mine"]}

    game = variant(tmp_path, "variables.mine = { address = 0x53, offset = 7 }", "racer")
    race = hotlap.make_environment(game, reward=reward)
    race.reset(options=LAP)
    first, paid = race.progress.distance, [race.step(0)[1] for _ in range(20)]
    assert [before for before, _ in seen[1:]] == [after for _, after in seen[:-1]]
    assert {"off_centre", "mishap", *race.values} <= seen[0][0].keys()
    gained = race.progress.distance - first
    assert race.episode().reward_terms == {"ahead": pytest.approx(gained, abs=1e-3), "odd one": 140}
    assert sum(paid) == pytest.approx(gained + 140)
    assert gained > 100


def test_a_built_in_reward_is_the_same_by_its_modules_name(racer):
    named = hotlap.make_environment("racer", reward="actors.games.racing.rewards:lap_time_reward")
    paid = [
        [each.reset(options=LAP), *(each.step(1)[1] for _ in range(40))][1:]
        for each in (racer, named)
    ]
    assert paid[0] == paid[1]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def reward(before, after): return float('nan')", "not finite"),
        ("def reward(before, after): return {'a': 1e39}", "not finite"),
        ("def reward(b, a): return float('inf') if a['power'] < b['power'] else 0", "not finite"),
        ("def reward(before, after): return {'a': 3e38, 'b': 3e38}", "not finite"),
        ("def reward(before, after): pass", "None, which is not one number"),
        ("def reward(before, after): return {'=SUM(A1)': 1}", "has a term called"),
        ("def reward(before, after): return {str(after['x']): 1}", "over 32 terms"),
        ("def reward(state): return 1", r"must take \(before, after\)"),
        ("def rewards(before, after): return 1", "Did you mean 'rewards'"),
    ],
)
def test_a_reward_that_cannot_work_is_refused_before_a_run_begins(own_module, source, message):
    own_module(source)
    with pytest.raises(UserError, match=message):
        hotlap.train(reward="mine:reward", run="run")
    assert not Path("run").exists()


def test_a_misspelt_variable_shows_the_users_line_and_the_real_names(own_module):
    own_module("def reward(before, after):\n    return after['sped']")
    with pytest.raises(RunError) as failure:
        hotlap.train(reward="mine:reward")
    assert str(failure.value).count("File ") == 1
    assert all(each in str(failure.value) for each in ("mine.py", "line 2", "are finished, speed"))


def test_a_distribution_covers_the_returns_of_the_users_reward(own_module):
    own_module("def reward(before, after): return 100")
    settings = resolve_settings({"reward": "mine:reward", "distributional": True})
    assert 2000 <= settings.value_limit <= 4000
