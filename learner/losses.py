"""Losses as pure functions of tensors."""

from torch import Tensor
from torch.nn import functional


def double_q_targets(
    returns: Tensor, discounts: Tensor, next_selector: Tensor, next_q_values: Tensor
) -> Tensor:
    """One network picks the next action and the other values it (arXiv 1509.06461)."""
    assert returns.shape == discounts.shape == next_q_values.shape[:1]
    assert next_selector.shape == next_q_values.shape
    return returns + discounts * action_values(next_q_values, next_selector.argmax(dim=1))


def action_values(q_values: Tensor, actions: Tensor) -> Tensor:
    assert actions.shape == q_values.shape[:1]
    return q_values.gather(1, actions[:, None])[:, 0]


def huber_losses(values: Tensor, targets: Tensor) -> Tensor:
    """One loss a sample: squared within 1 of the target, and linear beyond."""
    assert values.shape == targets.shape
    return functional.huber_loss(values, targets, reduction="none")


def weighted_mean(losses: Tensor, importance: Tensor) -> Tensor:
    assert losses.shape == importance.shape
    return (losses * importance).mean()
