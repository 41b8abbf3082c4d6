import collections
import os
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import hotlap
from actors.games.environment import split_observation
from actors.greedy import playing
from hotlap.run import prepare, training
from hotlap.store.run_folder import read_settings
from tests.support import EXAMPLES, quick_and_long

BATCH_NORM = {"network": "normalised_encoder:encoder"}
EVERY_HEAD = {"noisy": True, "distributional": True}
QUICK_CASES = [BATCH_NORM | EVERY_HEAD | {"inputs": "both"}, {}]
CASES = [
    *QUICK_CASES,
    BATCH_NORM,
    {"dueling": False, "last_action": False},
    {"noisy": True},
    {"distributional": True},
    {"dueling": False, "distributional": True},
    {"network": "nature"},
    {"network": "original"},
    {"network": "impala"},
    {"inputs": "ram"},
    {"game": "CartPole-v1", "observation_ranges": [(1, -3.0, 5.0)]},
    {"game": "ale_py:ALE/Pong-v5"},
]


def real_states(run, count):
    """As an exported model takes them, each with the Q values that an actor finds."""
    policy, random = hotlap.load_policy(run), np.random.default_rng(0)
    with playing(read_settings(run)) as game:
        over = True
        for _ in range(count):
            if over:
                action, (seen, _) = None, game.reset(seed=int(random.integers(1000)))
                frames = collections.deque([split_observation(seen)[0]] * 4, 4)
            policy.observe(action, seen)
            frame, vector = split_observation(seen)
            frames.append(frame)
            state = {"last_action": np.int64(-1 if action is None else action)}
            state |= {"frames": np.array(frames)} if frame.ndim > 1 else {"vector": frame}
            yield state | ({} if vector is None else {"vector": vector}), policy.q_values()
            seen, _, *ends, _ = game.step(action := game.random_action(random))
            over = any(ends)


@pytest.mark.parametrize("chosen", quick_and_long(QUICK_CASES, CASES), ids=str)
def test_onnx_runtime_gives_the_policys_q_values(own_module, chosen):
    own_module((EXAMPLES / "normalised_encoder.py").read_text(), "normalised_encoder")
    short = {"steps": 200, "warmup_steps": 128, "learning_rate": 1e-3, "averaging_updates": 0}
    with prepare.new_run(
        short | {"serial": True, "evaluation_share": 0} | chosen, None, None
    ) as new:
        run = training.supervise(new, refresh_report=False).run
    path = hotlap.export(run, onnx="policy.onnx")
    assert os.fsencode(Path(hotlap.__file__).parents[1]) not in path.read_bytes()
    session = onnxruntime.InferenceSession(path.read_bytes())
    states, expected = zip(*real_states(run, 1000), strict=True)
    assert np.ptp(expected, axis=0).max() > 1e-3
    columns = {name: np.array([state[name] for state in states]) for name in states[0]}
    for batch in (1, 8):
        inputs = (
            {k: v[at : at + batch] for k, v in columns.items()} for at in range(0, 1000, batch)
        )
        found = np.concatenate([session.run(["q_values"], each)[0] for each in inputs])
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4)
