"""One dueling double DQN update, and the state that it changes."""

import copy
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from hotlap_core.records import Architecture
from hotlap_core.settings import Settings
from hotlap_core.weight_files import POLICY_GROUP, read_weights, write_weights
from learner.adam import Adam
from learner.devices import choose_dtype
from learner.losses import action_values, double_q_targets, huber_losses, weighted_mean
from learner.networks import QNetwork
from learner.streams import side_by_side, side_streams


class Batch(NamedTuple):
    """As in the Batches message."""

    frames: Tensor
    last_actions: Tensor
    actions: Tensor
    returns: Tensor
    discounts: Tensor
    importance: Tensor


class Update:
    """Adam steps float32 weights, and a copy of them in the working precision does the rest.

    Keeping that copy costs one cast an update, where autocast would cast in each of three passes.
    """

    def __init__(self, settings: Settings, architecture: Architecture, device: str) -> None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(settings.seed)
            self.online = QNetwork(architecture).to(device)
        self.policy = copy.deepcopy(self.online) if settings.averaging_updates else self.online
        """What actors drive with. DQN's greedy choices flicker from update to update, and those
        of an average of the weights do not."""
        self._side_streams = side_streams(device, 2)
        dtype = choose_dtype(settings.precision, device)
        self._working = self.online
        if dtype != torch.float32:
            self._working = copy.deepcopy(self.online).compute_in(dtype)
        self.target = copy.deepcopy(self._working).requires_grad_(False)
        self._weights: list[Tensor] = list(self.online.parameters())
        self._working_weights: list[Tensor] = list(self._working.parameters())
        self.adam = Adam(self._weights, settings.learning_rate)

    def __call__(self, batch: Batch) -> Tensor:
        """Returns (3, batch): each sample's loss, Q value and TD error."""
        network = self._working
        state, next_state = zip(
            network.pixels(batch.frames.flatten(0, 1)).chunk(2), batch.last_actions, strict=True
        )
        q_values, next_selector, next_q_values = side_by_side(
            self._side_streams,
            lambda: network(*state),
            torch.no_grad()(lambda: network.advantages(*next_state)),
            lambda: self.target(*next_state),
        )
        targets = double_q_targets(batch.returns, batch.discounts, next_selector, next_q_values)
        values = action_values(q_values, batch.actions)
        losses = huber_losses(values, targets)
        loss = weighted_mean(losses, batch.importance)
        gradients = torch.autograd.grad(loss, self._working_weights)
        with torch.no_grad():
            self.adam.step(gradients)
            self._refresh_working_copy()
            return torch.stack([losses, values, targets - values])

    def _refresh_working_copy(self) -> None:
        if self._working is not self.online:
            torch._foreach_copy_(self._working_weights, self._weights)

    @torch.no_grad()
    def copy_to_target(self) -> None:
        torch._foreach_copy_(list(self.target.parameters()), self._working_weights)

    @torch.no_grad()
    def average_into_policy(self, share: float) -> None:
        torch._foreach_lerp_(list(self.policy.parameters()), self._weights, share)

    def _state(self) -> dict[str, dict[str, Tensor]]:
        names = [name for name, _ in self.online.named_parameters()]
        networks = {POLICY_GROUP: self.policy, "online": self.online, "target": self.target}
        groups: dict[str, list[Tensor]] = {k: list(n.parameters()) for k, n in networks.items()}
        return {
            group: dict(zip(names, tensors, strict=True))
            for group, tensors in (groups | self.adam.state).items()
        }

    def is_finite(self) -> bool:
        return all(t.isfinite().all() for group in self._state().values() for t in group.values())

    def save(self, folder: Path, stem: str) -> str:
        groups = {
            group: {name: t.detach().float().cpu().contiguous().numpy() for name, t in each.items()}
            for group, each in self._state().items()
        }
        return write_weights(folder, stem, self.online.architecture, groups)

    @torch.no_grad()
    def load(self, path: Path) -> None:
        for group, tensors in self._state().items():
            _, arrays = read_weights(path, group)
            for name, tensor in tensors.items():
                tensor.copy_(torch.from_numpy(arrays[name]))
        self._refresh_working_copy()
