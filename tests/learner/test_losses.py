import pytest
import torch

from learner.losses import action_values, double_q_targets, huber_losses, weighted_mean
from learner.networks import QNetwork
from tests.support import RACER

tensor = torch.tensor


def test_the_online_network_picks_and_the_target_network_values():
    selector = tensor([[1.0, 5, 2], [7, 0, 0], [0, 0, 9]])
    # A plain max would take the decoys of 1000.
    next_q_values = tensor([[1000.0, 4, 1000], [-2, 1000, 1000], [1000, 1000, 8]])
    targets = double_q_targets(tensor([1.0, 2, 3]), tensor([0.5, 0.25, 0]), selector, next_q_values)
    assert targets.tolist() == [3, 1.5, 3]


def test_huber_is_squared_near_the_target_and_linear_far_from_it():
    values = action_values(tensor([[9.0, 0.5], [-3, 9], [9, 1]]), tensor([1, 0, 1]))
    losses = huber_losses(values, torch.zeros(3))
    assert losses.tolist() == [0.125, 2.5, 0.5]
    assert weighted_mean(losses, tensor([1.0, 0.25, 1.5])).item() == 0.5


def test_shapes_that_would_broadcast_are_refused():
    with pytest.raises(AssertionError):
        huber_losses(torch.zeros(3, 1), torch.zeros(3))


def test_the_original_network_has_4_730_630_weights():
    network = QNetwork(RACER.model_copy(update={"network": "original"}))
    assert sum(weight.numel() for weight in network.parameters()) == 4_730_630


def test_dueling_adds_the_value_to_the_centred_advantages():
    network = QNetwork(RACER).requires_grad_(False)
    for stream, bias in ((network.value, [10.0]), (network.advantage, [1.0, 2, 3, 4, 10])):
        stream.output.weight.zero_()
        stream.output.bias.copy_(tensor(bias))
    pixels = network.pixels(torch.zeros(1, 4, 58, 84, dtype=torch.uint8))
    assert network(pixels, tensor([-1])).tolist() == [[7, 8, 9, 10, 16]]
