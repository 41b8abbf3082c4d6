"""Replays the update as one CUDA graph. At batch 32, launching kernels costs more than they do."""

from collections.abc import Callable

import torch
from torch import Tensor

from hotlap_core.config.settings import Settings
from learner.update import Batch

# Libraries pick their kernels and allocate in the first calls, which capture does not allow.
_EAGER_UPDATES = 3


def is_graphed(settings: Settings) -> bool:
    """By default, not with the switches whose capture has never been run on a GPU."""
    untried = settings.noisy or settings.distributional or settings.target_tau
    return not untried if settings.cuda_graph is None else settings.cuda_graph


class GraphedUpdate:
    """Calls are real updates from the first, so capture needs no state put back."""

    def __init__(self, update: Callable[..., Tensor]) -> None:
        self._update = update
        self._calls = 0
        self._captured: tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor] | None = None

    def __call__(self, batch: Batch, *next_masks: Tensor) -> Tensor:
        self._calls += 1
        if self._calls <= _EAGER_UPDATES:
            return self._update(batch, *next_masks)
        if not self._captured:
            fixed_batch = Batch(*map(torch.empty_like, batch))
            fixed_masks = list(map(torch.empty_like, next_masks))
            graph, inputs = torch.cuda.CUDAGraph(), [*fixed_batch, *fixed_masks]
            with torch.cuda.graph(graph):
                self._captured = graph, inputs, self._update(fixed_batch, *fixed_masks)
        graph, inputs, output = self._captured
        for fixed, given in zip(inputs, (*batch, *next_masks), strict=True):
            fixed.copy_(given)
        graph.replay()
        return output.clone()
