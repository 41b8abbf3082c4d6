import numpy as np
import pytest

from actors.games.registry import facts_of
from benchmarks.inputs import random_batches
from hotlap_core.config.settings import Settings
from hotlap_core.errors import UserError
from replay_service import augment


def test_a_mirrored_sample_has_all_its_frames_and_actions_mirrored():
    opposite = facts_of(Settings(mirror=True)).mirrored_actions
    assert opposite == [0, 2, 1, 4, 3]
    before, after = random_batches(0, 2), random_batches(0, 2)
    augment.mirror(after, opposite, np.random.default_rng(0))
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
