"""Runs a torch encoder for an actor, which keeps the layers after it in NumPy."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from hotlap_core.config import user_code
from hotlap_core.model.architecture import Architecture
from hotlap_core.model.encoder import encoder_arrays, encoder_for


class TorchEncoder:
    def __init__(self, architecture: Architecture) -> None:
        self._name = architecture.network
        with torch.random.fork_rng(devices=[]):
            self._module = encoder_for(architecture)

    @torch.no_grad()
    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        for name, tensor in encoder_arrays(self._module).items():
            tensor.copy_(torch.tensor(arrays[f"encoder.{name}"]))

    def __call__(self, state: NDArray[np.float32]) -> Any:
        """A picture comes as (rows, columns, planes) of 0 to 255."""
        state = (
            np.divide(state.transpose(2, 0, 1), 255, order="C") if state.ndim > 1 else state.copy()
        )
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # on one state, more only wait for each other
        try:
            with user_code.blaming(self._name), torch.inference_mode():
                return self._module(torch.from_numpy(state)[None])[0].float().numpy()
        finally:
            torch.set_num_threads(threads)
