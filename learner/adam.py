"""Adam with decoupled weight decay, straight on torch's fused kernel.

torch.optim.AdamW runs the same kernel, but its wrapper costs 0.4 ms a step and imports the
compiler, which takes two seconds.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from hotlap_core.config.settings import Settings

_MOST_FALL = 10


class Adam:
    def __init__(self, weights: list[Tensor], settings: Settings) -> None:
        self._weights = weights
        self._settings = settings
        self._gradients = [torch.zeros_like(weight) for weight in weights]
        self._steps = weights[0].new_zeros(len(weights))
        self.state = {
            "adam_steps": list(self._steps),  # views, so that one addition counts for all
            "adam_means": [torch.zeros_like(weight) for weight in weights],
            "adam_squares": [torch.zeros_like(weight) for weight in weights],
        }

    def _rate(self) -> float | Tensor:
        """A rate that falls is worked out on the device, or a CUDA graph would keep its first."""
        rate, halving = self._settings.learning_rate, self._settings.learning_rate_halving
        return rate / (1 + self._steps[0] / halving).clamp_(max=_MOST_FALL) if halving else rate

    def step(self, gradients: Sequence[Tensor]) -> None:
        """Gradients may have any precision and layout. Call it with autograd off."""
        torch._foreach_copy_(self._gradients, list(gradients))
        rate = self._rate()
        self._steps.add_(1)
        torch._fused_adamw_(
            self._weights,
            self._gradients,
            self.state["adam_means"],
            self.state["adam_squares"],
            [],
            self.state["adam_steps"],
            lr=rate,
            beta1=0.9,
            beta2=0.999,
            weight_decay=self._settings.weight_decay,
            eps=self._settings.adam_epsilon,
            amsgrad=False,
            maximize=False,
        )

    def gradient_norm(self) -> float:
        """Of the last step, over all weights together."""
        return float(torch.stack(torch._foreach_norm(self._gradients)).norm())
