import numpy as np
import pytest
import torch

from actors.policy import Policy
from actors.rollout import Rollout
from hotlap_core.messages import FIRST
from hotlap_core.records import Architecture
from hotlap_core.settings import Settings
from learner.networks import QNetwork
from replay_service.replay import NO_ROW, Replay
from tests.learner.plain import plain_q_values
from tests.support import RACER


def network_and_policy(architecture):
    torch.manual_seed(0)
    network = QNetwork(architecture).requires_grad_(False)
    for weight in network.parameters():
        weight *= 3  # so that every input matters to the output
    policy = Policy(architecture)
    policy.load(network.arrays())
    return network, policy


@pytest.mark.parametrize("name", ["small", "nature", "original"])
@pytest.mark.parametrize("shape", [(58, 84), (52, 52), (67, 91)])
def test_numpy_and_both_torch_paths_agree_on_the_q_values(name, shape):
    network, policy = network_and_policy(Architecture(network=name, frame_shape=shape, actions=5))
    frames = np.random.default_rng(0).integers(256, size=(7, *shape), dtype=np.uint8)
    policy.begin(frames[0])
    for step, action in enumerate([-1, 3, 0, 4, 1, 2, 2]):
        if step:
            policy.observe(action, frames[step])
        stack = torch.from_numpy(frames[np.arange(step - 3, step + 1).clip(0)])[None]
        last = torch.tensor([action])
        expected = plain_q_values(network, stack, last)[0]
        close = pytest.approx(expected.tolist(), abs=1e-4 * float(expected.abs().max()))
        assert network(network.inputs(stack), last)[0].tolist() == close
        assert policy.q_values().tolist() == close


def test_the_learner_is_given_the_very_states_that_the_actor_acted_on(racer):
    network, policy = network_and_policy(RACER)
    replay = Replay(Settings(replay_capacity=1000), RACER)
    rollout, row, starts = Rollout(racer, policy, [0]), NO_ROW, 0
    for _ in range(6):
        rollout.play(32, epsilon=0.0, stop_at_ending=False)
        chunk = rollout.take_chunk()
        starts += (chunk["marks"] == FIRST).sum()
        row = replay.append(chunk, row)
    assert starts > 1
    drawn = {k: torch.from_numpy(v) for k, v in replay.draw(8, np.random.default_rng(0)).items()}
    states = drawn["frames"][:, 0].flatten(0, 1), drawn["last_actions"][:, 0].flatten()
    assert len(drawn["actions"].unique()) > 1
    assert torch.equal(plain_q_values(network, *states).argmax(1), drawn["actions"].flatten())
