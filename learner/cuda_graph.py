"""Replays the update as one CUDA graph. At batch 32, launching kernels costs more than they do."""

import sys
from collections.abc import Callable

import torch
from torch import Tensor

from hotlap_core.config.settings import Settings
from hotlap_core.errors import RunError
from hotlap_core.model.network import FOR_PICTURES
from learner.update import Batch

# Libraries pick their kernels and allocate in the first calls, which capture does not allow.
_EAGER_UPDATES = 3


def is_graphed(settings: Settings) -> bool:
    """By default, not with the switches whose capture has never been run on a GPU."""
    has_encoder = settings.network not in FOR_PICTURES
    untried = settings.noisy or settings.distributional or settings.target_tau or has_encoder
    return not untried if settings.cuda_graph is None else settings.cuda_graph


class GraphedUpdate:
    """Calls are real updates from the first, so capture needs no state put back."""

    def __init__(self, update: Callable[[Batch], Tensor]) -> None:
        self._update = update
        self._calls = 0
        self._captured: tuple[torch.cuda.CUDAGraph, Batch, Tensor] | None = None

    def _capture(self, batch: Batch) -> None:
        inputs = Batch._make(None if each is None else torch.empty_like(each) for each in batch)
        try:
            # The outer block puts the stream back, which a capture that fails does not.
            with torch.cuda.stream(torch.cuda.current_stream()):  # noqa: SIM117
                with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
                    output = self._update(inputs)
        except (RuntimeError, RunError) as error:  # as when an encoder reads a value on the CPU
            print(f"The update runs without a CUDA graph, which failed: {error}", file=sys.stderr)
        else:
            self._captured = graph, inputs, output

    def __call__(self, batch: Batch) -> Tensor:
        self._calls += 1
        if self._calls == _EAGER_UPDATES + 1:
            self._capture(batch)
        if not self._captured:
            return self._update(batch)
        graph, inputs, output = self._captured
        for fixed, given in zip(inputs, batch, strict=True):
            if fixed is not None and given is not None:
                fixed.copy_(given)
        graph.replay()
        return output.clone()
