"""A torch module as the network's trunk: the user's own, or Impala. Only these load torch here."""

import contextlib
import copy
from typing import Any

import torch
from torch import Tensor, nn

from hotlap_core.config import user_code
from hotlap_core.errors import UserError
from hotlap_core.model.architecture import Architecture, EncoderShape

_BUILT_IN = {"impala": "hotlap_core.model.impala:encoder"}
_MOST_FEATURES = 2**17
_MOST_BYTES = 200 * 10**6


def encoder_arrays(encoder: nn.Module) -> dict[str, Tensor]:
    return dict([*encoder.named_parameters(), *encoder.named_buffers()])


def _features(name: str, encoder: nn.Module, shape: tuple[int, ...], batch: int) -> int:
    try:
        with torch.no_grad():
            result: Any = encoder(torch.rand(batch, *shape))
    except Exception as error:
        what = f"On a batch of shape {(batch, *shape)}, {name}"
        raise UserError(str(user_code.failure(what, error))) from None
    if not (isinstance(result, Tensor) and result.ndim == 2 and len(result) == batch):
        given = (
            f"shape {tuple(result.shape)}" if isinstance(result, Tensor) else type(result).__name__
        )
        raise UserError(
            f"{name} turns a batch of shape {(batch, *shape)} into {given}, and must return a "
            f"tensor of shape ({batch}, features). End it with nn.Flatten()."
        )
    if not (result.is_floating_point() and result.isfinite().all()):
        raise UserError(f"{name} returns features that are not finite floats.")
    return result.shape[1]


def _try_learning(encoder: nn.Module, shape: tuple[int, ...]) -> None:
    if (result := encoder.train()(torch.rand(3, *shape))).requires_grad:
        result.sum().backward()


@torch.random.fork_rng(devices=[])
def _lay_out(encoder: nn.Module, shape: tuple[int, ...]) -> None:
    """Convolutions and pooling are quicker with channels last, if the code can take that."""
    with contextlib.suppress(RuntimeError):
        trial = copy.deepcopy(encoder).to(memory_format=torch.channels_last)
        trial(torch.rand(3, *shape))
        _try_learning(trial, shape)
        encoder.to(memory_format=torch.channels_last)


def make_encoder(name: str, shape: tuple[int, ...]) -> tuple[nn.Module, EncoderShape]:
    """In evaluation mode. It draws from torch's generator."""
    code = user_code.load(_BUILT_IN.get(name, name))
    with user_code.blaming(name):
        encoder = copy.deepcopy(code if isinstance(code, nn.Module) else code(shape))
    if not isinstance(encoder, nn.Module):
        raise UserError(f"{name} returned {type(encoder).__name__}, not a torch.nn.Module.")
    # Running it also gives any lazy layers their sizes.
    features = _features(name, encoder.cpu().eval(), shape, batch=1)
    if _features(name, encoder, shape, batch=3) != features or not 0 < features <= _MOST_FEATURES:
        raise UserError(f"{name} must return from 1 to {_MOST_FEATURES:,} features for each state.")
    arrays = encoder_arrays(encoder)
    if (size := sum(4 * each.numel() for each in arrays.values())) > _MOST_BYTES:
        raise UserError(f"{name} has {size / 1e6:,.0f} MB of weights, and the limit is 200.")
    if len(shape) == 3:
        with user_code.blaming(name):
            _lay_out(encoder, shape)
    shapes = {key: tuple(each.shape) for key, each in arrays.items()}
    return encoder, EncoderShape(features=features, arrays=shapes)


@torch.random.fork_rng(devices=[])
def measure_encoder(name: str, shape: tuple[int, ...]) -> EncoderShape:
    """Also tries what the learner will do with it."""
    encoder, found = make_encoder(name, shape)
    with user_code.blaming(name):
        _try_learning(encoder, shape)
    return found


def encoder_for(architecture: Architecture) -> nn.Module:
    encoder, found = make_encoder(architecture.network, architecture.state_shape)
    if found != architecture.encoder:
        raise UserError(
            f"{architecture.network} has been edited, and no longer has the layers that these "
            "weights are for. Undo the edit, or begin a new run."
        )
    return encoder
