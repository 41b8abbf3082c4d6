"""Tries a CUDA device, and prints what it found as JSON.

It is a process of its own, since a CUDA context holds the card's memory until its process ends.
"""

import json
import sys
from typing import NamedTuple

import torch


class Card(NamedTuple):
    name: str
    capability: float | None
    """The compute capability, as 6.1 for a GTX 1060."""
    error: str | None = None
    """Why torch cannot use it."""


def capability_of(device: str) -> float:
    major, minor = torch.cuda.get_device_capability(device)
    return major + minor / 10


def _try(device: str) -> Card:
    card = Card(device, None)
    try:
        card = Card(torch.cuda.get_device_name(device), capability_of(device))
        # A build with no kernels for this card only fails when it runs one.
        torch.ones(1, device=device).add_(1).item()
    except (RuntimeError, AssertionError) as error:  # torch asserts that the index exists
        return card._replace(error=str(error).strip().partition("\n")[0] or repr(error))
    return card


if __name__ == "__main__":
    print(json.dumps(_try(sys.argv[1])))
