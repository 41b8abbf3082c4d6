"""Losses as pure functions of tensors. Each gives one loss a sample."""

import math
from collections.abc import Callable

from torch import Tensor
from torch.nn import functional

from hotlap_core.config.settings import LossName


def of_actions(outputs: Tensor, actions: Tensor) -> Tensor:
    """Each sample's Q value, or its row of logits, for one action."""
    assert actions.shape == outputs.shape[:1]
    if outputs.ndim == 2:
        return outputs.gather(1, actions[:, None])[:, 0]
    return outputs.gather(1, actions[:, None, None].expand(-1, 1, outputs.shape[2]))[:, 0]


def best_actions(preferences: Tensor, masks: Tensor | None) -> Tensor:
    """A forbidden action is never tried, so nothing corrects its value, and it must not be used."""
    if masks is not None:
        assert masks.shape == preferences.shape
        preferences = preferences.masked_fill(masks == 0, -math.inf)
    return preferences.argmax(dim=1)


def q_targets(returns: Tensor, discounts: Tensor, next_values: Tensor) -> Tensor:
    assert returns.shape == discounts.shape == next_values.shape
    return returns + discounts * next_values


def action_gaps(q_values: Tensor, actions: Tensor, most: float) -> Tensor:
    """How far each action trails the best. Advantage learning (arXiv 1512.04860) widens that."""
    assert actions.shape == q_values.shape[:1]
    return (q_values.amax(dim=1) - of_actions(q_values, actions)).clamp(max=most)


def huber_losses(values: Tensor, targets: Tensor) -> Tensor:
    """Half the squared error within 1 of the target, and linear beyond."""
    assert values.shape == targets.shape
    return functional.huber_loss(values, targets, reduction="none")


def squared_losses(values: Tensor, targets: Tensor) -> Tensor:
    assert values.shape == targets.shape
    return functional.mse_loss(values, targets, reduction="none")


TD_LOSSES: dict[LossName, Callable[[Tensor, Tensor], Tensor]] = {
    "huber": huber_losses,
    "squared": squared_losses,
}


def expectations(logits: Tensor, support: Tensor) -> Tensor:
    return logits.softmax(dim=-1) @ support


def categorical_targets(
    returns: Tensor, discounts: Tensor, next_logits: Tensor, support: Tensor
) -> Tensor:
    """Moves each atom by the Bellman step, and shares its mass between the two that it lands by.

    That is C51's projection (arXiv 1707.06887). The support must be evenly spaced.
    """
    assert next_logits.shape == (*returns.shape, len(support))
    assert returns.shape == discounts.shape
    moved = (returns[:, None] + discounts[:, None] * support).clamp(support[0], support[-1])
    gaps = (moved[:, :, None] - support).abs_() / (support[1] - support[0])
    return (next_logits.softmax(dim=1)[:, None] @ (1 - gaps).clamp_(min=0))[:, 0]


def kl_losses(logits: Tensor, targets: Tensor) -> Tensor:
    """The cross-entropy, less the part that no network could remove. So it is also a priority."""
    assert logits.shape == targets.shape
    return functional.kl_div(logits.log_softmax(dim=1), targets, reduction="none").sum(dim=1)


def margin_losses(q_values: Tensor, actions: Tensor, margin: float) -> Tensor:
    """Zero once the teacher's action leads all others by the margin (DQfD, arXiv 1704.03732)."""
    assert actions.shape == q_values.shape[:1]
    margins = q_values.new_full(q_values.shape, margin).scatter_(1, actions[:, None], 0)
    return (q_values + margins).amax(dim=1) - of_actions(q_values, actions)


def weighted_mean(losses: Tensor, importance: Tensor) -> Tensor:
    assert losses.shape == importance.shape
    return (losses * importance).mean()
