import numpy as np
import pytest

from actors.games.registry import facts_of
from benchmarks.inputs import random_batches
from hotlap_core.config.settings import Settings
from hotlap_core.errors import UserError
from hotlap_core.records import Mirroring
from replay_service import augment


def test_a_mirrored_sample_has_all_its_frames_and_actions_mirrored():
    mirroring = facts_of(Settings(mirror=True)).mirroring
    opposite = mirroring.actions
    assert opposite == [0, 2, 1, 4, 3]
    before, after = random_batches(0, 2), random_batches(0, 2)
    augment.mirror(after, mirroring, np.random.default_rng(0))
    mirrored = 0
    for batch, sample in np.ndindex(2, 32):
        frames, last = (before[name][batch, :, sample] for name in ("frames", "last_actions"))
        actions = [*last, before["actions"][batch, sample]]
        if (after["frames"][batch, :, sample] != frames).any():
            frames, actions = np.flip(frames, -1), [opposite[a] if a >= 0 else a for a in actions]
            mirrored += 1
        assert (after["frames"][batch, :, sample] == frames).all()
        assert [
            *after["last_actions"][batch, :, sample],
            after["actions"][batch, sample],
        ] == actions
    assert 20 < mirrored < 44


def test_an_action_without_an_opposite_cannot_be_mirrored():
    with pytest.raises(UserError, match="mirror image of 'drift_right'"):
        facts_of(Settings(mirror=True, drop_actions=["Drift_Left"]))


def test_a_recoloured_sample_has_one_tone_curve_for_both_its_states():
    before, after = random_batches(0, 2), random_batches(0, 2)
    augment.recolour(after, 0.25, np.random.default_rng(0))
    curves = set()
    for batch, sample in np.ndindex(2, 32):
        old, new = (each["frames"][batch, :, sample] for each in (before, after))
        curve = np.zeros(256, np.uint8)
        curve[old] = new
        assert (curve[old] == new).all()
        curves.add(curve.tobytes())
    assert 8 < len(curves) - 1 < 24


@pytest.mark.parametrize("column", ["frames", "vectors"])
def test_a_vector_is_mirrored_by_its_signs_together_with_its_action(column):
    batches = random_batches(0, 2) | {column: np.ones((2, 2, 32, 3), np.float32)}
    batches["actions"][:] = 1
    mirroring = Mirroring(actions=[0, 2, 1, 4, 3], signs=[1, -1, 1])
    augment.mirror(batches, mirroring, np.random.default_rng(0))
    assert set(batches["actions"].flat) == {1, 2}
    for states in batches[column].swapaxes(0, 1):
        assert (states[..., 1] == np.where(batches["actions"] == 2, -1, 1)).all()
        assert (states[..., [0, 2]] == 1).all()
