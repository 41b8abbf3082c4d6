"""The textbook network and update, with none of the fast paths."""

import copy

import torch

from learner.adam import EPSILON


def plain_q_values(network, frames, last_actions):
    features = frames / 255
    for convolution in network.convolutions:
        features = convolution(features).relu()
    one_hot = last_actions[:, None] == torch.arange(5, device=frames.device)
    features = torch.cat([features.permute(0, 2, 3, 1).flatten(1), one_hot], 1)
    advantages = network.advantage(features)
    return network.value(features) + advantages - advantages.mean(1, keepdim=True)


class PlainUpdate:
    def __init__(self, network, learning_rate):
        self.online, self.target = copy.deepcopy(network), copy.deepcopy(network)
        self.optimiser = torch.optim.Adam(self.online.parameters(), learning_rate, eps=EPSILON)

    def __call__(self, batch):
        each = range(len(batch.actions))
        state, after = ((batch.frames[i], batch.last_actions[i]) for i in (0, 1))
        with torch.no_grad():
            best = plain_q_values(self.online, *after).argmax(1)
            next_values = plain_q_values(self.target, *after)[each, best]
        targets = batch.returns + batch.discounts * next_values
        errors = targets - plain_q_values(self.online, *state)[each, batch.actions]
        losses = torch.where(errors.abs() < 1, errors**2 / 2, errors.abs() - 0.5)
        self.optimiser.zero_grad()
        (batch.importance * losses).mean().backward()
        self.optimiser.step()
        return errors.detach()
