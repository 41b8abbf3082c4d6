from typing import NamedTuple

import numpy as np
import pytest
import torch

from actors.policy import Policy
from actors.rollout import Rollout
from benchmarks.inputs import RACER
from benchmarks.plain_update import plain_q_values
from hotlap_core.config.settings import Settings
from hotlap_core.model.architecture import Architecture
from hotlap_core.model.layers import Convolution, Dense, Weight
from hotlap_core.model.network import FOR_PICTURES, Layout
from hotlap_core.transport.messages import FIRST
from learner.torch_network import QNetwork
from replay_service.replay import NO_ROW, Replay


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
        rollout.play(32, epsilon=0.0, stop_after_episode=False)
        chunk = rollout.take_chunk()
        starts += (chunk["marks"] == FIRST).sum()
        row = replay.append(chunk, row)
    assert starts > 1
    drawn = {k: torch.from_numpy(v) for k, v in replay.draw(8, np.random.default_rng(0)).items()}
    states = drawn["frames"][:, 0].flatten(0, 1), drawn["last_actions"][:, 0].flatten()
    assert len(drawn["actions"].unique()) > 1
    assert torch.equal(plain_q_values(network, *states).argmax(1), drawn["actions"].flatten())


class Gain(NamedTuple):
    """A new kind of layer, written once for both backends."""

    def output_shape(self, shape):
        return shape

    def weights(self, shape, noisy):
        return {"gain": Weight(shape[-1:], 1.0)}

    def apply(self, backend, name, x):
        return backend.xp.tanh(x - x.mean(axis=-1, keepdims=True)) * backend.weights[name]["gain"]


@pytest.mark.parametrize("first", [Convolution(8, 5, stride=3, padding=2), Convolution(8, 8, 8)])
def test_a_layout_with_any_stride_and_a_new_kind_of_layer_runs_in_both(monkeypatch, first):
    monkeypatch.setitem(
        FOR_PICTURES, "small", Layout([first, Gain()], [Dense(9)], [Dense(9), Gain()])
    )
    network, policy = network_and_policy(RACER)
    policy.begin(frame := np.random.default_rng(0).integers(256, size=(58, 84), dtype=np.uint8))
    stack = torch.from_numpy(np.stack([frame] * 4))[None]
    expected = network(network.inputs(stack), torch.tensor([-1]))[0]
    assert policy.q_values() == pytest.approx(expected.numpy(), abs=1e-4)
    assert network.arrays()["advantage.hidden.1.gain"].shape == (9,)
