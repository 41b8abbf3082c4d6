"""Runs the network of hotlap_core/model in torch, on batches."""

import contextlib
from collections.abc import Mapping
from typing import Any, Self

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from hotlap_core.config import user_code
from hotlap_core.model.architecture import Architecture
from hotlap_core.model.encoder import encoder_for
from hotlap_core.model.layers import Convolution
from hotlap_core.model.network import Network


class QNetwork(nn.Module):
    """Layers read plain dictionaries: Module's lookups would be a tenth of a small update."""

    xp: Any = property(lambda _: torch)
    linear = staticmethod(functional.linear)
    add_product: Any = staticmethod(torch.addcmul)
    relu, float32 = staticmethod(Tensor.relu_), staticmethod(Tensor.float)

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture, self.description = architecture, Network(architecture)
        self.weights: dict[str, dict[str, Any]] = {}
        self._modules_by_layer = {name: self._add_layer(name) for name in self.description.weights}
        self.encoder = encoder_for(architecture) if architecture.encoder else None
        self.encoder_dtype = torch.float32
        for name, array in self.description.constants().items():
            self.register_buffer(name, torch.tensor(array), persistent=False)
        for module in self._modules_by_layer.values():
            module.to(memory_format=torch.channels_last)
        first = self.description.trunk[0].layer if self.description.trunk else None
        fits = isinstance(first, Convolution) and not first.padding
        self.packed = 4 if fits and first.kernel % 4 == first.stride % 4 == 0 else 1  # type: ignore[union-attr]

    def _add_layer(self, name: str) -> nn.Module:
        """As nested modules, so that torch gives its weights their stored names."""
        module: nn.Module = self
        for part in name.split("."):
            if not hasattr(module, part):
                module.add_module(part, nn.Module())
            module = module.get_submodule(part)
        for part, (shape, first, is_drawn) in self.description.weights[name].items():
            values = (
                torch.empty(shape).uniform_(-first, first) if is_drawn else torch.full(shape, first)
            )
            module.register_parameter(part, nn.Parameter(values))
        self.weights[name] = own = dict(module.named_parameters())
        if "weight_sigma" in own:
            module.register_buffer("noise", torch.zeros(sum(own["weight"].shape)), persistent=False)
        return module

    def compute_in(self, dtype: torch.dtype) -> Self:
        for name, module in self._modules_by_layer.items():
            module.to(torch.float32 if name.endswith(".output") else dtype)
        self.one_hot = self.constant("one_hot").to(dtype)
        return self

    def constant(self, name: str) -> Any:
        return self._buffers.get(name)

    def noise(self, name: str, size: int) -> Any:
        return self._modules_by_layer[name].noise

    def all_noise(self) -> list[Tensor]:
        return [noise for each in self._modules_by_layer.values() for noise in each.buffers()]

    def inputs(self, frames: Tensor) -> Tensor:
        """(batch, stack, *frame shape) as the input of the other methods.

        Channels-last is the fast layout, but interleaving single bytes costs as much as the rest
        of a small update. So if the first stride allows, four pixels move as one word and become
        four channels.
        """
        if not self.architecture.sees_pictures:
            return self.vector_inputs(frames.flatten(1))
        if self.encoder is not None:
            return frames.flatten(1, -3) / 255
        (rows, columns, _), dtype = self.description.input_shape, self.constant("one_hot").dtype
        if rows > frames.shape[-2] or columns > frames.shape[-1]:
            frames = functional.pad(
                frames, (0, columns - frames.shape[-1], 0, rows - frames.shape[-2])
            )
        words = frames.flatten(1, -3)[..., :columns].contiguous()
        words = words.view(torch.int32) if self.packed > 1 else words
        words = words[:, :, :rows].permute(0, 2, 3, 1).contiguous()
        return (words.view(torch.uint8) if self.packed > 1 else words).to(dtype)

    def vector_inputs(self, vectors: Tensor) -> Tensor:
        rescaled: Tensor = self.description.rescaled(self, vectors)
        return rescaled.to(self.constant("one_hot").dtype)

    def encode(self, x: Tensor) -> Any:
        assert self.encoder is not None
        with contextlib.ExitStack() as stack:
            stack.enter_context(user_code.blaming(self.architecture.network))
            if self.encoder_dtype != torch.float32:  # a CUDA graph cannot hold autocast's cache
                stack.enter_context(torch.autocast(x.device.type, self.encoder_dtype, True, False))
            return self.encoder(x.clone()).float()  # a copy, since it may work in place

    def convolve_and_relu(self, name: str, layer: Convolution, x: Tensor) -> Tensor:
        weight, bias, packed = self.weights[name]["weight"], self.weights[name]["bias"], 1
        if name == self.description.trunk[0].name:  # its bytes are grouped as `inputs` groups them
            packed, (weight, bias) = self.packed, self.description.on_bytes(weight, bias)
            weight = weight.unflatten(3, (-1, packed)).permute(0, 2, 3, 1, 4).flatten(3)
            weight = weight.permute(0, 3, 1, 2)
        strides = layer.stride, layer.stride // packed
        maps = functional.conv2d(x.permute(0, 3, 1, 2), weight, bias, strides, layer.padding)
        return maps.relu_().permute(0, 2, 3, 1)

    def flatten(self, x: Tensor) -> Tensor:
        return x.flatten(1)

    def softmax(self, x: Tensor) -> Tensor:
        return x.softmax(dim=-1)

    def forward(self, *state: Tensor) -> Any:
        """A state is `inputs`, the last actions, and `vector_inputs` if its pictures have them."""
        return self.description.outputs(self, self.description.features(self, *state))

    @torch.inference_mode()
    def infer(self, *state: Tensor) -> Any:
        return self.forward(*state)

    @torch.inference_mode()
    def preferences(self, *state: Tensor) -> Any:
        return self.description.preferences(self, self.description.features(self, *state))

    def tensors(self) -> dict[str, Tensor]:
        """All that is sent and stored: the parameters, and an encoder's buffers."""
        buffers = () if self.encoder is None else self.encoder.named_buffers("encoder")
        return dict([*self.named_parameters(), *buffers])

    def arrays(self) -> dict[str, NDArray[Any]]:
        return as_arrays(self.tensors())

    @torch.no_grad()
    def load_arrays(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        for name, tensor in self.tensors().items():
            tensor.copy_(torch.tensor(arrays[name]))


def as_arrays(tensors: Mapping[str, Tensor]) -> dict[str, NDArray[Any]]:
    """Copies, in float32."""
    return {name: tensor.float().numpy(force=True).copy() for name, tensor in tensors.items()}
