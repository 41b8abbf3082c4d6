import math

import pytest
import torch

from benchmarks.inputs import RACER
from benchmarks.plain_update import plain_projection
from hotlap_core.model.architecture import Architecture
from learner import losses
from learner.torch_network import QNetwork

tensor = torch.tensor
BANANA = Architecture(network="original", frame_shape=(37,), actions=4, last_action=False)


def test_a_target_is_the_return_and_the_discounted_value_of_the_chosen_action():
    # A plain max would take the decoys of 1000.
    next_q_values = tensor([[1000.0, 4, 1000], [-2, 1000, 1000], [1000, 1000, 8]])
    next_values = losses.of_actions(next_q_values, tensor([1, 0, 2]))
    targets = losses.q_targets(tensor([1.0, 2, 3]), tensor([0.5, 0.25, 0]), next_values)
    assert targets.tolist() == [3, 1.5, 3]


def test_huber_is_squared_near_the_target_and_linear_far_from_it():
    each = losses.huber_losses(tensor([0.5, -3, 1]), torch.zeros(3))
    assert each.tolist() == [0.125, 2.5, 0.5]
    assert losses.weighted_mean(each, tensor([1.0, 0.25, 1.5])).item() == 0.5


def test_the_squared_loss_is_the_whole_square():
    assert losses.squared_losses(tensor([0.5, -3]), tensor([0.0, 1])).tolist() == [0.25, 16]


def test_the_kl_loss_is_zero_at_the_target_and_ignores_atoms_without_mass():
    logits = tensor([[1.0, 2, 1], [1, 2, 1]]).log()
    each = losses.kl_losses(logits, tensor([[0.25, 0.5, 0.25], [0.5, 0.5, 0]]))
    assert each.tolist() == pytest.approx([0, 0.5 * math.log(2)], abs=1e-6)


def test_the_projection_splits_clamps_and_ends_as_worked_by_hand():
    logits = tensor([0.5, 0.25, 0.25]).log().expand(4, 3)
    returns, discounts = tensor([0.0, 0.25, 5, -0.5]), tensor([1.0, 0.5, 1, 0])
    projected = losses.categorical_targets(returns, discounts, logits, tensor([-1.0, 0, 1]))
    expected = [[0.5, 0.25, 0.25], [0.125, 0.625, 0.25], [0, 0, 1], [0.5, 0.5, 0]]
    torch.testing.assert_close(projected, tensor(expected))


@pytest.mark.parametrize("atoms", [2, 5, 51])
def test_the_projection_equals_its_naive_twin(atoms):
    random, support = torch.Generator().manual_seed(atoms), torch.linspace(-10, 10, atoms)
    logits = 3 * torch.randn(200, atoms, generator=random)
    # Rounded, so that many land exactly on an atom.
    returns = (8 * torch.randn(200, generator=random)).round()
    discounts = tensor([0, 0.9, 1])[torch.randint(3, (200,), generator=random)]
    samples = zip(returns.tolist(), discounts.tolist(), logits.softmax(1).tolist(), strict=True)
    expected = tensor([plain_projection(*each, support.tolist()) for each in samples])
    projected = losses.categorical_targets(returns, discounts, logits, support)
    torch.testing.assert_close(projected, expected, atol=1e-5, rtol=0)


def test_shapes_that_would_broadcast_are_refused():
    with pytest.raises(AssertionError):
        losses.huber_losses(torch.zeros(3, 1), torch.zeros(3))


@pytest.mark.parametrize(
    ("architecture", "weights"),
    [
        (RACER.model_copy(update={"network": "original"}), 4_730_630),
        (BANANA.model_copy(update={"dueling": False}), 6_852),
        (BANANA, 6_852 + 6_657),
    ],
)
def test_the_original_networks_have_their_published_sizes(architecture, weights):
    assert sum(weight.numel() for weight in QNetwork(architecture).parameters()) == weights


def test_dueling_adds_the_value_to_the_centred_advantages():
    network = QNetwork(RACER).requires_grad_(False)
    for stream, bias in ((network.value, [10.0]), (network.advantage, [1.0, 2, 3, 4, 10])):
        stream.output.weight.zero_()
        stream.output.bias.copy_(tensor(bias))
    inputs = network.inputs(torch.zeros(1, 4, 58, 84, dtype=torch.uint8))
    assert network(inputs, tensor([-1])).tolist() == [[7, 8, 9, 10, 16]]


def test_the_margin_loss_is_how_far_the_teachers_action_is_from_leading_by_the_margin():
    q_values = torch.tensor([[1.0, 0.2, 0.0], [1.0, 0.75, 0.0], [0.0, 2.0, 1.0]])
    found = losses.margin_losses(q_values, torch.zeros(3, dtype=torch.int64), 0.5)
    assert found.tolist() == [0, 0.25, 2.5]
