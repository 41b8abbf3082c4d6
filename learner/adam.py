"""Adam, straight on torch's fused kernel.

torch.optim.Adam runs the same kernel, but its wrapper costs 0.4 ms a step and imports the
compiler, which takes two seconds.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

# Rainbow's value. torch's 1e-8 takes full-size steps on gradients that are only noise.
EPSILON = 1.5e-4


class Adam:
    def __init__(self, weights: list[Tensor], learning_rate: float) -> None:
        self._weights = weights
        self._learning_rate = learning_rate
        self._gradients = [torch.zeros_like(weight) for weight in weights]
        self.state = {
            "adam_steps": [weight.new_zeros(()) for weight in weights],
            "adam_means": [torch.zeros_like(weight) for weight in weights],
            "adam_squares": [torch.zeros_like(weight) for weight in weights],
        }

    def step(self, gradients: Sequence[Tensor]) -> None:
        """Gradients may have any precision and layout. Call it with autograd off."""
        torch._foreach_copy_(self._gradients, list(gradients))
        torch._foreach_add_(self.state["adam_steps"], 1)
        torch._fused_adam_(
            self._weights,
            self._gradients,
            self.state["adam_means"],
            self.state["adam_squares"],
            [],
            self.state["adam_steps"],
            lr=self._learning_rate,
            beta1=0.9,
            beta2=0.999,
            weight_decay=0.0,
            eps=EPSILON,
            amsgrad=False,
            maximize=False,
        )

    def gradient_norm(self) -> float:
        """Of the last step, over all weights together."""
        return float(torch.stack(torch._foreach_norm(self._gradients)).norm())
