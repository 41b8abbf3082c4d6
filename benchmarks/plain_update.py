"""The textbook network and update, with none of the fast paths. Tests use it as a twin."""

import copy
import math

import torch


def _dense(network, name, features):
    layer = network.get_submodule(name)
    weight, bias = layer.weight, layer.bias
    if network.architecture.noisy:
        of_inputs, of_outputs = layer.noise.split(weight.shape[::-1])
        weight = weight + layer.weight_sigma * torch.outer(of_outputs, of_inputs)
        bias = bias + layer.bias_sigma * of_outputs
    return torch.nn.functional.linear(features, weight, bias)


def _stream(network, name, features):
    *hidden, output = network.description.streams[name]
    for stage in hidden:
        features = _dense(network, stage.name, features).relu()
    return _dense(network, output.name, features)


def plain_outputs(network, frames, last_actions):
    """(batch, actions, atoms), with one atom unless it is distributional."""
    actions, features = network.architecture.actions, frames.flatten(1)
    if network.architecture.sees_pictures:
        features = frames.flatten(1, -3) / 255
        features = 4 * features - 2 if network.architecture.centre_pictures else features
        for name, layer, _ in network.description.trunk:
            weights = network.get_submodule(name).parameters()
            features = torch.conv2d(features, *weights, layer.stride, layer.padding).relu()
        features = features.permute(0, 2, 3, 1).flatten(1)
    if network.architecture.last_action:
        one_hot = last_actions[:, None] == torch.arange(actions, device=frames.device)
        features = torch.cat([features, one_hot], 1)
    outputs = _stream(network, "advantage", features).unflatten(1, (actions, -1))
    if network.architecture.dueling:
        outputs = _stream(network, "value", features)[:, None] + outputs - outputs.mean(1, True)
    return outputs


def plain_q_values(network, frames, last_actions):
    outputs = plain_outputs(network, frames, last_actions)
    if not network.architecture.atoms:
        return outputs[..., 0]
    return (outputs.softmax(2) * network.support).sum(2)


def plain_projection(reward, discount, chances, support):
    """One sample, atom by atom, as in the C51 paper."""
    low, high, projected = support[0], support[-1], [0.0] * len(support)
    for atom, chance in zip(support, chances, strict=True):
        moved = min(max(reward + discount * atom, low), high)
        place = (moved - low) / (high - low) * (len(support) - 1)
        below, above = math.floor(place), math.ceil(place)
        projected[below] += chance * (above - place if above > below else 1)
        projected[above] += chance * (place - below)
    return projected


class PlainUpdate:
    def __init__(self, network, settings):
        self.online, self.target = copy.deepcopy(network), copy.deepcopy(network)
        self.settings, self.updates = settings, 0
        self.optimiser = torch.optim.AdamW(
            self.online.parameters(),
            settings.learning_rate,
            eps=settings.adam_epsilon,
            weight_decay=settings.weight_decay,
        )

    def _categorical_losses(self, batch, state, after, best):
        each, support = range(len(best)), self.online.support
        chances = plain_outputs(self.target, *after)[each, best].softmax(1)
        samples = zip(*(t.tolist() for t in (batch.returns, batch.discounts, chances)), strict=True)
        wanted = support.new_tensor([plain_projection(*one, support.tolist()) for one in samples])
        predicted = plain_outputs(self.online, *state)[each, batch.actions].softmax(1)
        return (wanted.xlogy(wanted) - wanted * predicted.log()).sum(1)

    def __call__(self, batch):
        """Returns each sample's loss."""
        settings, each = self.settings, range(len(batch.actions))
        state, after = ((batch.frames[i], batch.last_actions[i]) for i in (0, 1))
        with torch.no_grad():
            next_q_values = plain_q_values(self.target, *after)
            selector = plain_q_values(self.online, *after) if settings.double else next_q_values
            best = selector.argmax(1)
            if settings.action_gap:
                q_values = plain_q_values(self.online, *state)
                gaps = [
                    min(0.3, max(q) - q[a])
                    for q, a in zip(q_values.tolist(), batch.actions, strict=True)
                ]
                batch = batch._replace(
                    returns=batch.returns - settings.action_gap * q_values.new_tensor(gaps)
                )
        if settings.distributional:
            losses = self._categorical_losses(batch, state, after, best)
        else:
            targets = batch.returns + batch.discounts * next_q_values[each, best]
            errors = targets - plain_q_values(self.online, *state)[each, batch.actions]
            huber = torch.where(errors.abs() < 1, errors**2 / 2, errors.abs() - 0.5)
            losses = huber if settings.loss == "huber" else errors**2
        self.optimiser.zero_grad()
        (batch.importance * losses).mean().backward()
        if halving := settings.learning_rate_halving:
            fall = min(10, 1 + self.updates / halving)
            self.optimiser.param_groups[0]["lr"] = settings.learning_rate / fall
        self.optimiser.step()
        self.updates += 1
        if tau := settings.target_tau:
            for ours, theirs in zip(
                self.online.parameters(), self.target.parameters(), strict=True
            ):
                theirs.data = tau * ours.data + (1 - tau) * theirs.data
        return losses.detach()
