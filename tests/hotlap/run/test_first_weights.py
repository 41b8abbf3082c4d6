import itertools

import numpy as np
import pytest

import hotlap
from actors.games.registry import facts_of
from actors.policy import Policy
from benchmarks.inputs import RACER
from hotlap.run.first_weights import with_actions
from hotlap.run.resolve_settings import resolve_settings
from hotlap_core.model.network import weight_shapes, weights_fit
from tests.support import PRO_ROM

BASIC, FULL = (facts_of(resolve_settings({"game": game})).buttons for game in ("racer", "fzero"))


def policy_for(architecture, buttons, arrays):
    fitted = architecture.model_copy(update={"buttons": buttons, "actions": len(buttons)})
    assert weights_fit(arrays, fitted)
    return Policy(fitted, arrays)


@pytest.mark.parametrize(
    ("dueling", "noisy", "atoms", "last_action"),
    list(itertools.product((True, False), (True, False), (None, 11), (True, False))),
)
def test_a_policy_presses_the_same_buttons_with_more_actions_in_any_order(
    dueling, noisy, atoms, last_action
):
    random = np.random.default_rng(0)
    switches = {"dueling": dueling, "noisy": noisy, "atoms": atoms, "last_action": last_action}
    theirs = RACER.model_copy(update=switches | {"buttons": BASIC, "value_limit": 5.0})
    arrays = {
        name: random.normal(0, 0.1, shape).astype(np.float32)
        for name, shape in weight_shapes(theirs).items()
    }
    shuffled = [FULL[n] for n in random.permutation(len(FULL))]
    old = policy_for(theirs, BASIC, arrays)
    new = policy_for(theirs, shuffled, with_actions(theirs, arrays, shuffled))
    for last in BASIC * 2:
        frame = random.integers(256, size=(58, 84), dtype=np.uint8)
        old.observe(BASIC.index(last), frame)
        new.observe(shuffled.index(last), frame)
        # New actions move the mean advantage, which differs by atom in a dueling distribution.
        assert (atoms and dueling) or shuffled[new.act()] == BASIC[old.act()]
        if not atoms:
            shift = new.q_values()[[shuffled.index(each) for each in BASIC]] - old.q_values()
            assert np.ptp(shift) < 1e-4


def test_fewer_actions_keep_their_own_weights():
    theirs = RACER.model_copy(update={"buttons": FULL, "actions": 10})
    arrays = {name: np.zeros(shape, np.float32) for name, shape in weight_shapes(theirs).items()}
    arrays["advantage.output.bias"][:] = range(10)
    kept = with_actions(theirs, arrays, [FULL[7], FULL[2]])
    assert kept["advantage.output.bias"].tolist() == [7, 2]


def test_a_racer_run_of_format_1_starts_f_zero_with_the_whole_pad(stored_run, tmp_path):
    quick = {"steps": 40, "serial": True, "evaluation_share": 0, "replay_capacity": 3000}
    chosen = {"rom": PRO_ROM, "any_rom": True, "weights": stored_run, "run": tmp_path / "new"}
    old, new = map(hotlap.load_policy, (stored_run, hotlap.train("fzero", **chosen, **quick).run))
    for policy in (old, new):
        policy.begin(np.full((58, 84), 90, np.uint8))
    assert new.architecture.buttons == FULL
    assert np.ptp(new.q_values()[:5] - old.q_values()) < 1e-6
