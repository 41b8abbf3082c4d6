"""RLlib's dueling double DQN on the work of the `nature` recipe: STEPS THREADS RUNNERS."""

import json
import math
import os
import sys
import time

import gymnasium
import numpy as np
import torch
from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.tune.registry import register_env

from hotlap.launch.ray_host import start_head
from hotlap.launch.ray_launcher import RayHead
from hotlap.run.resolve_settings import resolve_settings

# As often as Hotlap sends its weights, since each round ends with that.
_ROUND_STEPS = 200


def _racer(_config):
    stacks = gymnasium.wrappers.FrameStackObservation(gymnasium.make("hotlap:hotlap/Racer-v0"), 4)
    space = gymnasium.spaces.Box(0, 1, (58, 84, 4), np.float32)
    return gymnasium.wrappers.TransformObservation(
        stacks, lambda stack: np.moveaxis(stack, 0, -1) / np.float32(255), space
    )


def _config(settings, runners):
    model = DefaultModelConfig(
        conv_filters=[[32, 8, 4, "valid"], [64, 4, 2, "valid"], [64, 3, 1, "valid"]],
        head_fcnet_hiddens=[512],
    )
    return (
        DQNConfig()
        .environment("racer")
        .env_runners(num_env_runners=runners, rollout_fragment_length=_ROUND_STEPS)
        .rl_module(model_config=model)
        .reporting(min_sample_timesteps_per_iteration=_ROUND_STEPS, min_time_s_per_iteration=0)
        .training(
            lr=settings.learning_rate,
            train_batch_size_per_learner=settings.batch_size,
            training_intensity=settings.replay_ratio / (1 + runners),
            num_steps_sampled_before_learning_starts=settings.warmup_steps + 1,
            target_network_update_freq=settings.target_period,
            epsilon=[[0, 1.0], [settings.epsilon_decay, settings.epsilon_end]],
            replay_buffer_config={
                "type": "EpisodeReplayBuffer",
                "capacity": settings.replay_capacity,
            },
            grad_clip=None,
        )
    )


def main(steps, threads, runners):
    os.chdir(os.environ["HOME"])
    start_head(RayHead(), cpus=1 + runners)
    register_env("racer", _racer)
    settings = resolve_settings({"recipe": "nature"})
    algorithm = _config(settings, runners).build_algo()
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    learner, played = algorithm.learner_group._learner, 0
    while played < steps:
        played = algorithm.train()["num_env_steps_sampled_lifetime"]
        if played <= settings.warmup_steps:
            began_at, warm = time.perf_counter(), played
    seconds, module = time.perf_counter() - began_at, learner.module["default_policy"]
    result = {
        "steps_per_second": (played - warm) / seconds,
        "updates": int(next(iter(learner.get_optimizer().state.values()))["step"]),
        "batch": algorithm.config.total_train_batch_size,
        "trunk": [each.shape for each in module.encoder.parameters() if each.ndim == 4],
        "state_values": math.prod(module.observation_space.shape),
        "how": f"{threads} threads, {'one remote runner' if runners else 'one process'}",
    }
    algorithm.stop()
    print(json.dumps(result))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
