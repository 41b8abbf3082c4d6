"""Runs independent passes at once on a GPU, which one small batch leaves mostly idle."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

Pass = Callable[[], Tensor]


def side_streams(device: str, count: int) -> list[torch.cuda.Stream]:
    if device == "cpu":
        return []
    return [torch.cuda.Stream(device) for _ in range(count)]  # type: ignore[no-untyped-call]


def side_by_side(streams: Sequence[torch.cuda.Stream], main: Pass, *others: Pass) -> list[Tensor]:
    """Each of `others` gets one of the streams. With no streams, they run in turn."""
    if not streams:
        return [main(), *(each() for each in others)]
    current, results = torch.cuda.current_stream(), []
    for stream, each in zip(streams, others, strict=True):
        stream.wait_stream(current)
        with torch.cuda.stream(stream):
            results.append(each())
    results.insert(0, main())
    for stream in streams:
        current.wait_stream(stream)
    return results
