"""A policy as an ONNX model of whole states, with the batch as its first axis."""

import json
from typing import Any

import torch
from torch import Tensor, nn

from hotlap_core.model.architecture import Architecture
from hotlap_core.storage.weight_files import Arrays
from learner.torch_network import QNetwork


class _QValues(nn.Module):
    def __init__(self, network: QNetwork, names: list[str]) -> None:
        super().__init__()
        self.network, self._names = network, names

    def forward(self, *inputs: Tensor) -> Any:
        network, given = self.network, dict(zip(self._names, inputs, strict=True))
        # Runtimes differ on a negative index.
        last_action = given["last_action"] % (network.architecture.actions + 1)
        state = [network.inputs(inputs[0]), last_action]
        if network.architecture.vector_size:
            state.append(network.vector_inputs(given["vector"]))
        return network.description.q_values(network, network(*state))


def _example_inputs(architecture: Architecture) -> dict[str, Tensor]:
    batch, shape, inputs = 3, architecture.frame_shape, {}
    if architecture.sees_pictures:
        inputs["frames"] = torch.zeros(
            batch, architecture.stacked_frames, *shape, dtype=torch.uint8
        )
    if size := architecture.vector_size if architecture.sees_pictures else shape[0]:
        inputs["vector"] = torch.zeros(batch, size)
    return inputs | {"last_action": torch.zeros(batch, dtype=torch.int64)}


def onnx_model(architecture: Architecture, arrays: Arrays) -> bytes:
    with torch.random.fork_rng(devices=[]):
        network = QNetwork(architecture)
    network.load_arrays(arrays)
    network.packed = 1  # ONNX cannot view bytes as words
    inputs = _example_inputs(architecture)
    program = torch.onnx.export(
        _QValues(network.to(memory_format=torch.contiguous_format), list(inputs)).eval(),
        tuple(inputs.values()),
        input_names=list(inputs),
        output_names=["q_values"],
        dynamic_shapes=(tuple({0: "batch"} for _ in inputs),),
        verbose=False,
    )
    assert program
    model: Any = program.model_proto
    for each in (model, model.graph, *model.graph.node):
        del each.metadata_props[:]  # they hold paths of this machine
    if architecture.buttons:
        model.metadata_props.add(key="buttons", value=json.dumps(architecture.buttons))
    return bytes(model.SerializeToString())
