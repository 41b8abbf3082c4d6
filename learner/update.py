"""One DQN update, with any combination of the switches, and the state that it changes."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from hotlap_core.config.settings import Settings
from hotlap_core.model.architecture import Architecture
from hotlap_core.storage.weight_files import POLICY_GROUP, read_weights, write_weights
from learner import losses
from learner.adam import Adam
from learner.devices import choose_dtype
from learner.streams import side_by_side, side_streams
from learner.torch_network import QNetwork, as_arrays

_MOST_GAP = 0.3
"""About the reward for three steps at top speed. A wider gap needs no widening."""


class Batch(NamedTuple):
    """As in the Batches message."""

    frames: Tensor
    last_actions: Tensor
    actions: Tensor
    returns: Tensor
    discounts: Tensor
    importance: Tensor
    next_masks: Tensor | None = None
    vectors: Tensor | None = None
    taught: Tensor | None = None


def batches_in(fields: Mapping[str, Tensor]) -> list[Batch]:
    """From tensors whose first axis is that of the batches."""
    columns = {name: fields[name].unbind() for name in Batch._fields if name in fields}
    return [
        Batch(**dict(zip(columns, each, strict=True)))
        for each in zip(*columns.values(), strict=True)
    ]


def _trained(network: QNetwork) -> dict[str, Tensor]:
    return {name: each for name, each in network.named_parameters() if each.requires_grad}


def _follow_buffers(follower: QNetwork, leader: QNetwork, share: float) -> None:
    """Such as batch norm's statistics, which must stay in step with the weights."""
    if follower.encoder is not None and leader.encoder is not None:
        for ours, theirs in zip(follower.encoder.buffers(), leader.encoder.buffers(), strict=True):
            blends = share < 1 and ours.is_floating_point()
            ours.copy_(
                ours.lerp(theirs, share).where(theirs.isfinite(), theirs) if blends else theirs
            )


class Update:
    """Adam steps float32 weights, and a copy of them in the working precision does the rest.

    Keeping that copy costs one cast an update, where autocast would cast in each of three passes.
    A torch encoder has autocast all the same, since its code may expect float32 weights.
    """

    def __init__(self, settings: Settings, architecture: Architecture, device: str) -> None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(settings.seed)
            self.online = QNetwork(architecture).to(device)
        dtype = self.online.encoder_dtype = choose_dtype(settings.precision, device)
        self.policy = copy.deepcopy(self.online) if settings.averaging_updates else self.online
        """What actors drive with. DQN's greedy choices flicker from update to update, and those
        of an average of the weights do not."""
        self.target = copy.deepcopy(self.online)
        self._settings = settings
        # An encoder's passes share its buffers, so they must take turns.
        self._side_streams = side_streams(
            device, 0 if architecture.encoder else 1 + settings.double
        )
        self._working, self._working_target = self.online, self.target
        if dtype != torch.float32 and not architecture.encoder:
            self._working = copy.deepcopy(self.online).compute_in(dtype)
            # A soft target's steps are far too small for bf16 to add up.
            self._working_target = copy.deepcopy(self.target).compute_in(dtype)
        self._weights, self._working_weights, self._target_weights, self._working_target_weights = (
            list(_trained(network).values())
            for network in (self.online, self._working, self.target, self._working_target)
        )
        self._noise = [*self._working.all_noise(), *self._working_target.all_noise()]
        self._noise_source = torch.Generator(device)
        self.adam = Adam(self._weights, settings)

    def _training_pass(self, state: tuple[Tensor, ...]) -> Any:
        """The one pass in which dropout drops, and batch norm uses and learns from the batch."""
        if (encoder := self._working.encoder) is None:
            return self._working(*state)
        encoder.train()
        outputs = self._working(*state)
        encoder.eval()
        return outputs

    def __call__(self, batch: Batch) -> Tensor:
        """Returns (3, batch): each sample's loss, Q value and TD error."""
        network = self._working
        parts: list[Any] = [network.inputs(batch.frames.flatten(0, 1)).chunk(2), batch.last_actions]
        if batch.vectors is not None:
            parts.append(network.vector_inputs(batch.vectors))
        state, next_state = zip(*parts, strict=True)
        passes = [
            lambda: self._training_pass(state),
            lambda: self._working_target.infer(*next_state),
        ]
        if self._settings.double:
            passes.append(lambda: network.preferences(*next_state))
        outputs, next_outputs, *selector = side_by_side(self._side_streams, *passes)
        preferences = (
            selector[0] if selector else network.description.q_values(network, next_outputs)
        )
        if share := self._settings.action_gap:
            # The online network's gaps, since the target network's would take another pass.
            q_values = network.description.q_values(network, outputs.detach())
            gaps = losses.action_gaps(q_values, batch.actions, _MOST_GAP)
            batch = batch._replace(returns=batch.returns - share * gaps)
        sample_losses, values, targets = self._compare(
            losses.of_actions(outputs, batch.actions),
            losses.of_actions(next_outputs, losses.best_actions(preferences, batch.next_masks)),
            batch,
        )
        loss = losses.weighted_mean(sample_losses, batch.importance)
        if batch.taught is not None:
            q_values = network.description.q_values(network, outputs)
            margin = self._settings.demo_margin
            imitation = losses.margin_losses(q_values, batch.actions, margin)
            # Scaled as a TD error of that size is, or imitation would drown the values.
            loss = loss + losses.weighted_mean(imitation, batch.taught) * margin
        # An encoder may have parameters that it does not use.
        gradients = torch.autograd.grad(loss, self._working_weights, materialize_grads=True)
        with torch.no_grad():
            self.adam.step(gradients)
            self._refresh(self._working_weights, self._weights)
            if tau := self._settings.target_tau:
                torch._foreach_lerp_(self._target_weights, self._weights, tau)
                self._refresh(self._working_target_weights, self._target_weights)
                _follow_buffers(self.target, self.online, tau)
            return torch.stack([sample_losses, values, targets - values])

    def _compare(self, taken: Tensor, next_best: Tensor, batch: Batch) -> tuple[Tensor, ...]:
        """Each sample's loss, Q value and target, from the network's outputs for two actions."""
        if (support := self._working.constant("support")) is None:
            targets = losses.q_targets(batch.returns, batch.discounts, next_best)
            return losses.TD_LOSSES[self._settings.loss](taken, targets), taken, targets
        wanted = losses.categorical_targets(batch.returns, batch.discounts, next_best, support)
        values = losses.expectations(taken.detach(), support)
        return losses.kl_losses(taken, wanted), values, wanted @ support

    def _refresh(self, working_copy: list[Tensor], weights: list[Tensor]) -> None:
        if self._working is not self.online:
            torch._foreach_copy_(working_copy, weights)

    def draw_noise(self, update_number: int) -> None:
        """It depends only on the seed and the number, so a resumed run draws the same."""
        source, sizes = self._noise_source, [len(each) for each in self._noise]
        source.manual_seed(self._settings.seed * 1_000_003 + update_number)
        normal = torch.randn(sum(sizes), generator=source, device=source.device)
        factors = normal.abs().sqrt_().copysign_(normal)
        torch._foreach_copy_(self._noise, factors.split_with_sizes(sizes))

    @torch.no_grad()
    def copy_to_target(self) -> None:
        torch._foreach_copy_(self._target_weights, self._weights)
        self._refresh(self._working_target_weights, self._target_weights)
        _follow_buffers(self.target, self.online, 1)

    @torch.no_grad()
    def average_into_policy(self, share: float) -> None:
        torch._foreach_lerp_(list(_trained(self.policy).values()), self._weights, share)
        _follow_buffers(self.policy, self.online, share)

    def _state(self) -> dict[str, dict[str, Tensor]]:
        networks = {POLICY_GROUP: self.policy, "online": self.online, "target": self.target}
        names = list(_trained(self.online))
        adam = {
            group: dict(zip(names, each, strict=True)) for group, each in self.adam.state.items()
        }
        return {group: network.tensors() for group, network in networks.items()} | adam

    def is_finite(self) -> bool:
        """An encoder's buffers may rightly hold infinities, as an attention mask does."""
        trained = _trained(self.online)
        return not any(
            (~each.isfinite() if name in trained else each.isnan()).any()
            for group in self._state().values()
            for name, each in group.items()
        )

    def save(self, folder: Path, stem: str) -> str:
        groups = {group: as_arrays(tensors) for group, tensors in self._state().items()}
        return write_weights(folder, stem, self.online.architecture, groups)

    def load(self, path: Path) -> None:
        self._fill(path, {group: group for group in self._state()})

    def adopt(self, path: Path) -> None:
        """Every network takes the file's policy, and Adam starts afresh."""
        self._fill(path, dict.fromkeys((POLICY_GROUP, "online", "target"), POLICY_GROUP))

    @torch.no_grad()
    def _fill(self, path: Path, stored_groups: dict[str, str]) -> None:
        for group, stored in stored_groups.items():
            _, arrays = read_weights(path, stored)
            for name, tensor in self._state()[group].items():
                tensor.copy_(torch.from_numpy(arrays[name]))
        self._refresh(self._working_weights, self._weights)
        self._refresh(self._working_target_weights, self._target_weights)
