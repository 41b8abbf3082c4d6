"""Stable-Baselines3's DQN with Hotlap's network, reward and n-step: FOLDER SECONDS THREADS JSON.

The JSON holds Hotlap's settings. The policy goes to FOLDER/snapshots every so many seconds.
"""

import json
import sys
import time
from pathlib import Path

import gymnasium
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.dqn.policies import DQNPolicy

from benchmarks.peers.sb3_dqn import dqn
from hotlap.run.prepare import architecture_for
from hotlap.run.resolve_settings import resolve_settings
from hotlap_core.storage.weight_files import POLICY_GROUP, write_weights
from learner.torch_network import QNetwork


class LastActionInCorner(gymnasium.Wrapper):
    """Its n-step buffer takes no Dict. The network's strides never reach a frame's last row."""

    def reset(self, **arguments):
        frame, info = self.env.reset(**arguments)
        frame[-1, -1] = 0
        return frame, info

    def step(self, action):
        frame, *rest = self.env.step(action)
        frame[-1, -1] = action + 1
        return frame, *rest


class HotlapsNetwork(BaseFeaturesExtractor):
    def __init__(self, space, architecture):
        super().__init__(space, architecture.actions)
        self.network = QNetwork(architecture)

    def forward(self, stacks):
        last_actions = stacks[:, -1, -1, -1].long() - 1
        return self.network(self.network.inputs(stacks.to(torch.uint8)), last_actions)


class Policy(DQNPolicy):
    def make_q_net(self):
        made = super().make_q_net()
        made.q_net = torch.nn.Identity()  # the features are the Q values already
        return made


class Snapshots(BaseCallback):
    def __init__(self, folder, seconds):
        super().__init__()
        self._folder, self._seconds, self._due_at = folder, seconds, 0.0
        folder.mkdir(parents=True)

    def _on_step(self):
        if time.monotonic() >= self._due_at:
            self._due_at, network = (
                time.monotonic() + self._seconds,
                self.model.q_net.features_extractor.network,
            )
            stem, groups = f"step-{self.num_timesteps}", {POLICY_GROUP: network.arrays()}
            write_weights(self._folder, stem, network.architecture, groups)
        return True


def main(folder, seconds, threads, chosen):
    torch.set_num_threads(threads)
    settings = resolve_settings(chosen)
    race = LastActionInCorner(gymnasium.make("hotlap/Racer-v0"))
    options = {
        "features_extractor_class": HotlapsNetwork,
        "features_extractor_kwargs": {"architecture": architecture_for(settings)},
        "normalize_images": False,
        "net_arch": [],
        "optimizer_kwargs": {"eps": settings.adam_epsilon, "fused": True},
    }
    stacks = gymnasium.wrappers.FrameStackObservation(race, 4)
    model = dqn(Policy, stacks, settings, settings.steps, policy_kwargs=options)
    model.learn(settings.steps, callback=Snapshots(Path(folder, "snapshots"), seconds))


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]), int(sys.argv[3]), json.loads(sys.argv[4]))
