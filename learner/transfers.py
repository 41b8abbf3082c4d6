"""Moves batches to the device and results back, without making a GPU wait for either."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from learner.streams import side_streams

Fetch = Callable[[], NDArray[Any]]


class Transfers:
    def __init__(self, device: str) -> None:
        self._device = device
        self._streams = side_streams(device, 1)

    def upload(self, arrays: Iterable[NDArray[Any]]) -> list[Tensor]:
        """On a stream of its own, so it overlaps the updates that are still running."""
        tensors = list(map(torch.from_numpy, arrays))
        if not self._streams:
            return tensors
        with torch.cuda.stream(self._streams[0]):
            tensors = [tensor.to(self._device) for tensor in tensors]  # returns once copied
        for tensor in tensors:
            # Or the next upload could reuse the memory before the updates have read it.
            tensor.record_stream(torch.cuda.current_stream())
        return tensors

    def download(self, tensor: Tensor) -> Fetch:
        """Queues the copy, and returns the call that waits for it."""
        if not self._streams:
            return tensor.numpy
        host = tensor.to("cpu", non_blocking=True)
        copied = torch.cuda.current_stream().record_event()

        def fetch() -> NDArray[Any]:
            copied.synchronize()
            return host.numpy()

        return fetch
